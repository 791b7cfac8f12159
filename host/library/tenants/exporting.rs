//! Writes all of a tenant into one tar archive.

use crate::files::{Archive, Omission};
use crate::library::Host;
use crate::policy::HostFolder;
use crate::store::{Detail, RunFilter, Store};
use crate::support::blocking;
use crate::tool::{Error, ErrorKind, Result, TenantId};
use serde::Serialize;
use serde_json::{Value, json};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// What an export holds.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// From the tenant's folders.
    pub files: u64,
    /// Stored runs.
    pub runs: u64,
    /// Working memories.
    pub memories: u64,
    /// What could not be read whole.
    pub omissions: Vec<Omission>,
}

impl Host {
    /// Writes the tenant's files, runs, memories and indexed content to `out` as a tar archive, unencrypted.
    /// Of secrets and tokens it has only the names. Calls go on meanwhile, and a deletion makes it fail.
    pub async fn export_tenant(&self, tenant: &TenantId, out: impl Write) -> Result<Exported> {
        let (check_is_there, mut archive) = (self.broker.activity_of(tenant).checker(), Archive::new(out));
        check_is_there()?;
        let (mut exported, now) = (Exported::default(), humantime::format_rfc3339_seconds(SystemTime::now()));
        let mut about = json!({"format": 1, "tenant": tenant, "exported_at": now.to_string()});
        if let Some(store) = self.broker.store.existing()? {
            exported.runs = self.add_runs(tenant, &mut archive).await?;
            exported.memories = blocking(|| add_memories(&store, tenant, &mut archive))?;
            #[cfg(feature = "search")]
            blocking(|| {
                store.claim_old_wishes(tenant, &crate::files::indexed_roots(&self.policy().layout, tenant))?;
                add_indexed(&store, tenant, &mut archive)
            })?;
            let tokens = store.tokens()?.into_iter().filter(|token| token.identity.tenant.as_ref() == Some(tenant));
            about["secrets"] = json!(store.secret_names(tenant)?);
            about["tokens"] = json!(Vec::from_iter(tokens));
            about["remembered"] = json!(store.remembered(Some(tenant))?);
        }
        about["mounts"] = blocking(|| self.add_folders(tenant, &mut archive)).map_err(unwritable)?;
        check_is_there()?;
        (exported.files, exported.omissions) = (archive.files, archive.omissions.clone());
        about["omissions"] = json!(exported.omissions);
        blocking(|| archive.add_json("tenant.json", &about).and_then(|()| archive.finish())).map_err(unwritable)?;
        self.broker.audit.note_about_tenant(tenant, "tenant_exported");
        Ok(exported)
    }

    /// Returns where each mount's folder was.
    fn add_folders(&self, tenant: &TenantId, archive: &mut Archive<impl Write>) -> io::Result<Value> {
        let (policy, mut mounts) = (self.policy(), serde_json::Map::new());
        let folders = policy.roots.folders_of(tenant);
        for it in folders.iter().filter(|it| it.is_withheld) {
            archive.omit(&it.folder.path(), "the policy refuses this folder to the tenant; copy it yourself");
        }
        for it in folders.iter().filter(|it| it.is_its_own) {
            let name = if it.is_workspace { "workspace".into() } else { format!("mounts/{}", mounts.len() + 1) };
            archive.add_folder(&name, &it.folder)?;
            if !it.is_workspace {
                mounts.insert(name, it.folder.name.components().as_path().to_string_lossy().into());
            }
        }
        for (name, anchor) in ["data", "staged", "conflicts"].into_iter().zip(policy.layout.charged_to(tenant)) {
            archive.add_folder(name, &HostFolder { anchor, below: PathBuf::new(), name: PathBuf::new() })?;
        }
        Ok(mounts.into())
    }

    async fn add_runs(&self, tenant: &TenantId, archive: &mut Archive<impl Write>) -> Result<u64> {
        let mut filter = RunFilter { tenant: Some(tenant.clone()), oldest_first: true, ..RunFilter::default() };
        let (runs, mut count) = (self.all_runs(), 0);
        loop {
            let page = runs.heads(&filter, Detail::Brief)?;
            for id in page.runs.iter().map(|run| run.id).chain(page.unreadable) {
                match runs.get(id).await {
                    // It has been cleared meanwhile.
                    Err(error) if error.kind == ErrorKind::NotFound => {}
                    run => count += blocking(|| add(archive, &format!("runs/{id}.json"), run.map(|it| it.to_json())))?,
                }
            }
            let Some(last) = page.next else { return Ok(count) };
            filter.since = Some(last);
        }
    }
}

fn add_memories(store: &Store, tenant: &TenantId, archive: &mut Archive<impl Write>) -> Result<u64> {
    let (mut last, mut count) = (String::new(), 0);
    while let Some((tag, memory)) = store.memory_after(tenant, &last)? {
        count += add(archive, &format!("memory/{tag}.json"), memory)?;
        last = tag;
    }
    Ok(count)
}

#[cfg(feature = "search")]
fn add_indexed(store: &Store, tenant: &TenantId, archive: &mut Archive<impl Write>) -> Result<()> {
    use crate::store::workspace::Wish;
    let mut last = String::new();
    while let Some((id, wish)) = store.wish_after(tenant, &last)? {
        let shown = wish.map(|wish| match wish {
            (Wish::Text { path, .. }, Some(text)) => {
                Some(json!({"path": path.to_string(), "content": text.content, "metadata": text.metadata}))
            }
            (Wish::Files { path, glob, max_file_bytes: Some(_) }, _) => {
                Some(json!({"path": path.to_string(), "glob": glob}))
            }
            _ => None,
        });
        shown.transpose().map(|shown| add(archive, &format!("indexed/{id}.json"), shown)).transpose()?;
        last = id;
    }
    Ok(())
}

/// Returns how many records were added: none for a damaged one.
fn add(archive: &mut Archive<impl Write>, name: &str, record: Result<impl Serialize>) -> Result<u64> {
    match record {
        Ok(record) => archive.add_json(name, &record).map(|()| 1).map_err(unwritable),
        Err(error) if error.kind == ErrorKind::HostError => {
            archive.omit(Path::new(name), error.message);
            Ok(0)
        }
        Err(error) => Err(error),
    }
}

fn unwritable(error: io::Error) -> Error {
    ErrorKind::HostError.because(format!("the export is not complete: {error}"))
}
