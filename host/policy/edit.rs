//! Changes plugins' tables in `witfold.toml`, and keeps everything else in it as it was.

use super::project::config_error;
use super::{Grant, Mount, Policy, Project};
use crate::tool::Result;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use toml_edit::{Array, Document, DocumentMut, InlineTable, Item, Table, TableLike, Value};

/// Applies `change` to the plugin's grant, and returns the new one.
pub(crate) fn change_grant(project: &Project, plugin: &str, change: impl FnOnce(&mut Grant)) -> Result<Grant> {
    let mut edit = Edit::begin(project)?;
    let new = edit.change_grant(plugin, change);
    edit.check()?.save()?;
    Ok(new)
}

/// Changes to the policy that land together.
pub(crate) struct Edit<'p> {
    /// As it was before them.
    pub policy: Policy,
    project: &'p Project,
    text: String,
    document: DocumentMut,
    is_changed: bool,
    /// Held to the end, so that a grant and a revocation at the same moment both land.
    _lock: fs::File,
}

/// An edit that leaves the policy valid.
pub(crate) struct CheckedEdit<'p>(Edit<'p>);

impl<'p> Edit<'p> {
    pub fn begin(project: &'p Project) -> Result<Self> {
        let lock = fs::File::open(project.dir()).map_err(config_error)?;
        lock.lock().map_err(config_error)?;
        let text = project.read_config()?;
        let (policy, document) = (Policy::parse(&text, project)?, text.parse().map_err(config_error)?);
        Ok(Self { policy, project, text, document, is_changed: false, _lock: lock })
    }

    /// Whether the plugin has a table with anything in it.
    pub fn has_settings(&self, plugin: &str) -> bool {
        let table = self.document.get("plugins").and_then(|plugins| plugins.get(plugin)?.as_table_like());
        table.is_some_and(|table| !table.is_empty())
    }

    pub fn change_grant(&mut self, plugin: &str, change: impl FnOnce(&mut Grant)) -> Grant {
        let old = self.policy.plugin(plugin).grant();
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            write_changes(plugin_table(&mut self.document, plugin), &old, &new);
            self.is_changed = true;
        }
        new
    }

    pub fn pin(&mut self, plugin: &str, source: &str, sha256: &str) {
        let table = plugin_table(&mut self.document, plugin);
        set(table, "source", Some(source.into()));
        set(table, "sha256", Some(sha256.into()));
        self.is_changed = true;
    }

    /// Takes the table out. The comments above its header stay, as they may be about the whole file.
    pub fn remove_plugin(&mut self, plugin: &str) -> Result<()> {
        let Some(plugins) = self.document.get_mut("plugins").and_then(Item::as_table_like_mut) else { return Ok(()) };
        match plugins.get_mut(plugin) {
            None => return Ok(()),
            Some(Item::Table(table)) if !table.is_implicit() && !table.is_dotted() => {
                table.clear();
                self.document = without_header(self.document.to_string(), plugin)?;
            }
            Some(_) => drop(plugins.remove(plugin)),
        }
        self.is_changed = true;
        Ok(())
    }

    pub fn check(mut self) -> Result<CheckedEdit<'p>> {
        let edited = self.document.to_string();
        self.text =
            if self.text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited };
        Policy::parse(&self.text, self.project)?;
        Ok(CheckedEdit(self))
    }
}

impl CheckedEdit<'_> {
    pub fn save(self) -> Result<()> {
        let Self(edit) = &self;
        if edit.is_changed { replace_config(edit.project, &edit.text).map_err(config_error) } else { Ok(()) }
    }
}

/// Cuts out the line that opens the plugin's empty table, and one blank line above it.
fn without_header(text: String, plugin: &str) -> Result<DocumentMut> {
    let document = Document::parse(text.as_str()).map_err(config_error)?;
    let header = document["plugins"][plugin].span().expect("a parsed table has a place in the text");
    let above = text[..header.start].trim_end_matches([' ', '\t']);
    let above = above.strip_suffix('\n').filter(|rest| rest.ends_with('\n')).unwrap_or(above);
    let below = text[header.start..].split_once('\n').map_or("", |(_, below)| below);
    format!("{above}{below}").parse().map_err(config_error)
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
        if old.map(|value| value.to_string()) != new.as_ref().map(Value::to_string) {
            set(table, key, new);
        }
    }
}

fn set(table: &mut dyn TableLike, key: &str, new: Option<Value>) {
    match (table.get_mut(key), new) {
        (Some(Item::Value(value)), Some(mut new)) => {
            *new.decor_mut() = value.decor().clone();
            *value = new;
        }
        (_, Some(new)) => drop(table.insert(key, Item::Value(new))),
        (_, None) => drop(table.remove(key)),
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
