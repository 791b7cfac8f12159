//! Changes grants in `witfold.toml`, and keeps everything else in it as it was.

use super::project::config_error;
use super::{Grant, Mount, Policy, Project};
use crate::tool::Result;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

/// Applies `change` to the plugin's grant, and returns the new one.
pub(crate) fn change_grant(project: &Project, plugin: &str, change: impl FnOnce(&mut Grant)) -> Result<Grant> {
    // Held to the end, so that a grant and a revocation at the same moment both land.
    let lock = fs::File::open(project.dir()).map_err(config_error)?;
    lock.lock().map_err(config_error)?;
    let text = project.read_config()?;
    let old = Policy::parse(&text, project)?.plugin(plugin).grant();
    let mut new = old.clone();
    change(&mut new);
    if new == old {
        return Ok(new);
    }
    let mut document: DocumentMut = text.parse().map_err(config_error)?;
    write_changes(plugin_table(&mut document, plugin), &old, &new);
    let mut edited = document.to_string();
    if text.contains("\r\n") {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Policy::parse(&edited, project)?;
    replace_config(project, &edited).map_err(config_error)?;
    Ok(new)
}

fn plugin_table<'d>(document: &'d mut DocumentMut, plugin: &str) -> &'d mut dyn TableLike {
    let mut table = Table::new();
    if document.get("plugins").and_then(|plugins| plugins.get(plugin)).is_none() {
        // Comments at the end of the file belong to what stands above them, not below the new table.
        let comments = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
        if !comments.is_empty() && !document.get("plugins").is_some_and(Item::is_value) {
            table.decor_mut().set_prefix(format!("{comments}\n\n"));
            table.set_position(Some(isize::MAX));
            document.set_trailing("");
        }
    }
    let plugins = document.entry("plugins").or_insert_with(|| {
        let mut plugins = Table::new();
        plugins.set_implicit(true);
        Item::Table(plugins)
    });
    let fresh = if plugins.is_value() { toml_edit::value(InlineTable::new()) } else { Item::Table(table) };
    let table = plugins[plugin].or_insert(fresh);
    table.as_table_like_mut().expect("the policy parsed, so this is a table")
}

fn write_changes(table: &mut dyn TableLike, old: &Grant, new: &Grant) {
    for ((key, old), (_, new)) in entries(old).into_iter().zip(entries(new)) {
        if old.map(|value| value.to_string()) == new.as_ref().map(Value::to_string) {
            continue;
        }
        match (table.get_mut(key), new) {
            (Some(Item::Value(value)), Some(mut new)) => {
                *new.decor_mut() = value.decor().clone();
                *value = new;
            }
            (_, Some(new)) => drop(table.insert(key, Item::Value(new))),
            (_, None) => drop(table.remove(key)),
        }
    }
}

fn entries(grant: &Grant) -> [(&'static str, Option<Value>); 7] {
    let list = |items: Array| (!items.is_empty()).then(|| items.into());
    [
        ("workspace", grant.workspace.map(|access| access.to_string().into())),
        ("mounts", list(grant.mounts.iter().map(mount_table).collect())),
        ("context", list(grant.context.iter().collect())),
        ("messages", grant.messages.then(|| true.into())),
        ("calls", list(grant.calls.iter().collect())),
        ("http", list(grant.http.iter().map(ToString::to_string).collect())),
        ("env", (!grant.env.is_empty()).then(|| InlineTable::from_iter(&grant.env).into())),
    ]
}

fn mount_table(mount: &Mount) -> InlineTable {
    let mut table =
        InlineTable::from_iter([("path", &mount.path), ("at", &mount.at), ("access", &mount.access.to_string())]);
    if mount.shared {
        table.insert("shared", true.into());
    }
    table
}

/// By rename, so that a running host never reads half a policy.
fn replace_config(project: &Project, text: &str) -> io::Result<()> {
    let path = project.config().canonicalize().unwrap_or_else(|_| project.config());
    let permissions = fs::metadata(&path).map_or(fs::Permissions::from_mode(0o644), |old| old.permissions());
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(project.dir()))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
