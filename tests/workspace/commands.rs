//! `witfold index` and `witfold search`, and the settings that they read.

use super::*;

#[test]
fn a_person_indexes_and_searches_and_file_text_cannot_steer_the_terminal() {
    let project = with_files("[search]", &[("a.md", "one\nThe \x1b[2J cats sleep\n"), ("bin", "\0")]);
    project.cli(&["search", "cat"]).expect(0, &["Run `witfold index`"]);
    project.cli(&["index"]).expect(0, &["Files indexed: 1. Skipped as binary: 1."]);
    let plain = project.cli(&["search", "sleeping", "cat"]);
    assert_eq!(plain.stdout, "/a.md:2 (score 1.00)\n  one The \\u001b[2J cats sleep\n");
    let coloured = Ran::of(project.command(&["search", "cat"]).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR"), "");
    coloured.expect(0, &["\\u001b[2J \x1b[1;33mcats\x1b[0m sleep"]);
    assert_eq!(project.json(&["search", "cat"])["output"]["results"][0]["lineRange"]["start"], 2);
    project.cli(&["search", "cat", "--tenant", "other"]).expect(0, &["Nothing is indexed"]);
    project.cli(&["search", "cat", "--mode", "vector"]).expect(1, &["under [search]"]);
    assert_eq!(project.audit()[1]["tool"], "workspace_index");
}

#[test]
fn a_bare_index_command_keeps_to_auto_index() {
    let project = with_files("search.auto_index = ['/notes']", &[("notes/a", ""), ("private", "")]);
    project.cli(&["index"]).expect(0, &["Files indexed: 1."]);
    project.cli(&["index", "/"]).expect(0, &["Files indexed: 2."]);
}

#[test]
fn wrong_settings_name_their_remedy() {
    for (policy, remedy) in [
        ("", "add a [search] table"),
        ("search.embedding = 'bert'", "\"openai:MODEL\""),
        ("search.language = 'klingon'", "french, german"),
        ("search.vector_weight = 2", "from 0 to 1"),
        ("search.auto_index = [{ path = '/', globb = '*' }]", "globb"),
        ("search.auto_index = ['../up']", "leads out"),
        ("[memory]\ntemplate = ''\nschema = {}", "not both"),
    ] {
        with_files(policy, &[]).cli(&["search", "word"]).expect(2, &[remedy]);
    }
}
