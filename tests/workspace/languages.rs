//! `language` under `[search]`.

use super::*;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use unicode_normalization::UnicodeNormalization;

fn policy(language: &str) -> String {
    format!("{INDEX_ALL}language = '{language}'")
}

#[tokio::test]
async fn each_language_finds_a_word_by_another_of_its_forms() {
    for (language, text, query) in [
        ("arabic", "المكتبات", "مكتبة"),
        ("armenian", "աշխատանքը", "աշխատանքի"),
        ("basque", "mendietan", "mendiak"),
        ("catalan", "parlàvem", "parlar"),
        ("czech", "městech", "město"),
        ("danish", "bøgerne", "bøger"),
        ("dutch", "boeken", "boek"),
        ("esperanto", "librojn", "libro"),
        ("estonian", "raamatutes", "raamatule"),
        ("finnish", "kylässä", "kylästä"),
        ("french", "chevaux", "cheval"),
        ("german", "Häusern", "Haus"),
        ("greek", "ανθρώπων", "ΑΝΘΡΩΠΟΣ"),
        ("hindi", "लड़कियों", "लड़की"),
        ("hungarian", "könyvből", "könyvek"),
        ("indonesian", "membaca", "bacaan"),
        ("irish", "bhfocal", "focal"),
        ("italian", "parlavano", "parlerò"),
        ("lithuanian", "knygų", "knygos"),
        ("nepali", "किताबहरू", "किताब"),
        ("norwegian", "bilene", "biler"),
        ("persian", "کتابها", "کتاب"),
        ("polish", "książkami", "książkę"),
        ("portuguese", "informações", "informação"),
        ("romanian", "orașelor", "oraș"),
        ("serbian", "књигама", "knjiga"),
        ("sesotho", "basadi", "mosadi"),
        ("spanish", "hablábamos", "hablar"),
        ("swedish", "flickorna", "flicka"),
        ("tamil", "புத்தகங்கள்", "புத்தகம்"),
        ("turkish", "KİTAPLARI", "kitap"),
        ("yiddish", "קינדער", "קינד"),
    ] {
        for (language, expected) in [("english", ""), (language, "/a")] {
            let project = with_files(&policy(language), &[("a", text)]);
            assert_eq!(project.host().await.found(query).await, expected, "{language}: {query}");
        }
    }
}

#[tokio::test]
async fn in_every_language_a_word_of_any_script_is_found_by_itself_in_the_other_unicode_form() {
    let scripts = ['a'..='z', 'À'..='ž', 'Ά'..='ώ', 'Ѐ'..='џ', 'ա'..='ֆ', 'א'..='ײ', 'ء'..='ۓ', 'ऄ'..='ौ', 'அ'..='ௌ'];
    let alphabets = scripts.map(|script| Vec::from_iter(script.filter(|c| c.is_alphabetic())));
    let mut random = StdRng::seed_from_u64(1);
    for language in frostem::Algorithm::all().iter().map(|algorithm| algorithm.name()) {
        let mut word = |letters: &Vec<char>| {
            let length = random.random_range(1..9);
            letters.sample(&mut random, length).collect::<String>()
        };
        let words = alphabets.each_ref().map(&mut word);
        let project = with_files(&policy(language), &[("a", &words.join(" ").nfd().collect::<String>())]);
        let host = project.host().await;
        for word in words {
            assert_eq!(host.found(&word.nfc().collect::<String>()).await, "/a", "{language}: {word}");
        }
    }
}

#[tokio::test]
async fn accents_may_be_left_out_and_other_scripts_keep_their_stemmers() {
    for (language, text, queries) in [
        ("french", "créées", &["creees", "CRE\u{301}E\u{301}"][..]),
        ("french", "creees", &["créées"]),
        ("german", "книги", &["книга"]),
        ("greek", "running", &["runs"]),
    ] {
        let project = with_files(&policy(language), &[("a", text)]);
        let host = project.host().await;
        for query in queries {
            assert_eq!(host.found(query).await, "/a", "{language}: {query}");
        }
    }
}

#[tokio::test]
async fn a_language_has_its_own_stop_words_and_its_own_snippets() {
    let files = [("horse", "un\ndeux\ntrois chevaux"), ("common", "Nous étions"), ("goal", "but")];
    let project = with_files(&policy("fr"), &files);
    let host = project.host().await;
    assert_eq!(host.found("NOUS e\u{301}tions cheval").await, "/horse");
    assert_eq!(host.found("nous").await, "/common");
    assert_eq!(host.found("but cheval").await, "/goal /horse");
    assert_eq!(host.search(json!({"query": "cheval"})).await[0]["lineRange"]["start"], 3);
    let coloured =
        Ran::of(project.command(&["search", "cheval"]).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR"), "");
    coloured.expect(0, &["\x1b[1;33mchevaux"]);
}

#[tokio::test]
async fn an_index_of_another_language_is_rebuilt_in_a_new_process_and_in_a_running_host() {
    let project = with_files(INDEX_ALL, &[("horses", "chevaux"), ("run", "running")]);
    let host = project.host().await;
    let query = "chevaux runs";
    assert_eq!([host.found("cheval").await, host.found("runs").await], ["", "/run"]);
    project.write("witfold.toml", policy("french"));
    eventually("French is stemmed", async || {
        let found = host.found(query).await;
        assert!(found.contains("/horses"), "the query and the index are of two languages");
        found == "/horses"
    })
    .await;
    drop(host);
    for (language, query, path) in [("english", "runs", "/run"), ("french", "cheval", "/horses")] {
        project.write("witfold.toml", policy(language));
        project.cli(&["search", query]).expect(0, &[path]);
    }
}
