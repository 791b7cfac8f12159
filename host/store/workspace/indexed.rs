//! What a search index is rebuilt from, besides the files.

pub(crate) use crate::format::search::{GivenText, Wish};
use crate::policy::Limit;
use crate::policy::workspace::WorkspacePath;
use crate::store::Store;
use crate::store::database::{Cell, damaged};
use crate::tool::{ErrorKind, Result, TenantId};
use bytesize::ByteSize;

/// What a row costs besides its contents, so that empty ones are bounded too.
const ROW_COST: usize = 256;

/// Whose index it is.
#[derive(Clone, Debug)]
pub(crate) struct Space {
    pub tenant: TenantId,
    /// Stands for the root, where the embedding program chose one. Otherwise empty.
    pub root: String,
}

impl Store {
    /// Replaces any wish about the same thing. A tenant's wishes take at most `limit`.
    pub fn save_wish(
        &self,
        space: &Space,
        wish: &Wish,
        text: Option<&GivenText>,
        Limit { value: limit, setting }: Limit<ByteSize>,
    ) -> Result<()> {
        let id = match wish {
            Wish::Files { path, glob, .. } => self.wish_id(space, &format!("files /{}\0{glob}", path.relative())),
            Wish::Text { path, .. } => self.text_id(space, path),
        };
        let space_id = self.wish_id(space, "");
        let sealed = self.sealer.seal(&format!("wish {space_id}"), wish)?;
        let sealed_text = self.sealer.seal(&format!("text {id}"), &text)?;
        let bytes = (ROW_COST + sealed.len() + sealed_text.len()) as i64;
        let (id, tenant) = (Cell::Text(id), Cell::from(space.tenant.as_str()));
        self.database.transaction(|sql| {
            // This locks the tenant's row, so revisions become visible in order.
            let next = "INSERT INTO search_tenants VALUES ($1, 1, 0)
                ON CONFLICT (tenant) DO UPDATE SET revision = search_tenants.revision + 1 RETURNING revision, bytes";
            let mut row = sql.query(next, std::slice::from_ref(&tenant))?.pop().ok_or_else(damaged)?;
            let (revision, used) = (row.integer()?, row.integer()?);
            let old =
                sql.query("DELETE FROM search_wishes WHERE id = $1 RETURNING bytes", std::slice::from_ref(&id))?.pop();
            let growth = bytes - old.map_or(Ok(0), |mut row| row.integer())?;
            if growth > 0 && (used + growth) as u64 > limit.as_u64() {
                return Err(ErrorKind::Limit.because(format!(
                    "the tenant's indexed content would pass {limit}; remove some, or raise {setting}"
                )));
            }
            sql.execute("UPDATE search_tenants SET bytes = $2 WHERE tenant = $1", &[tenant, (used + growth).into()])?;
            let row = [
                id,
                Cell::Text(space_id),
                revision.into(),
                bytes.into(),
                Cell::Bytes(sealed),
                Cell::Bytes(sealed_text),
            ];
            sql.execute("INSERT INTO search_wishes VALUES ($1, $2, $3, $4, $5, $6)", &row).map(drop)
        })
    }

    /// The wishes made after `revision`, oldest first, each with its own revision.
    pub fn wishes_since(&self, space: &Space, revision: i64) -> Result<Vec<(i64, Wish)>> {
        let space_id = self.wish_id(space, "");
        let place = format!("wish {space_id}");
        let newer = "SELECT revision, sealed FROM search_wishes WHERE space = $1 AND revision > $2 ORDER BY revision";
        let rows = self.database.read(newer, &[Cell::Text(space_id), revision.into()])?;
        rows.into_iter().map(|mut row| Ok((row.integer()?, self.sealer.unseal(&place, &row.bytes()?)?))).collect()
    }

    pub fn given_text(&self, space: &Space, path: &WorkspacePath) -> Result<Option<GivenText>> {
        let id = self.text_id(space, path);
        let row =
            self.database.read("SELECT sealed_text FROM search_wishes WHERE id = $1", &[id.as_str().into()])?.pop();
        row.map_or(Ok(None), |mut row| self.sealer.unseal(&format!("text {id}"), &row.bytes()?))
    }

    fn text_id(&self, space: &Space, path: &WorkspacePath) -> String {
        self.wish_id(space, &format!("text /{}", path.relative()))
    }

    fn wish_id(&self, space: &Space, subject: &str) -> String {
        self.sealer.tag(&format!("search {}/{}/{subject}", space.tenant.folder_name(), space.root))
    }
}
