//! The host's own calls of the tool that turns documents into text.
//!
//! The text is cached by the file's content, so the tool is given nothing else that it could depend on.

use super::names::Reader;
use super::{Broker, Catalog, Position};
use crate::call::{Attempt, BoundTool, Frame, Stop};
use crate::files::LentFile;
use crate::policy::{Access, Authority, Grant, Need, WORKSPACE};
use crate::tool::{Context, ErrorKind, Output, Result};
use serde_json::json;
use std::sync::Arc;
use tracing::Instrument;

impl Catalog {
    /// Naming a tool as the reader is its grant, and replaces all others.
    pub(super) fn reader(&self, name: &str) -> Result<Arc<BoundTool>> {
        let served = self.find(name, Reader::Other)?;
        let unfit = |why: &str| Err(ErrorKind::Denied.because(format!("{name} {why}")));
        let Some((plugin, own)) = served.plugin.clone().zip(served.authority.as_ref()) else {
            return unfit("is not a plugin's tool; name one that is");
        };
        let grant = Grant { workspace: Some(Access::Read), ..Grant::default() };
        let authority = Authority { grant, ..Authority::clone(own) };
        if !authority.allows(Need::Folder(WORKSPACE, Access::Read)) {
            return unfit("does not request the workspace; its author must add the request");
        }
        let confined = BoundTool::new(served.tool.clone(), Some((plugin, authority.into())), &served.policy);
        if confined.is_meant_to_wait() {
            return unfit("may wait for a person, which a reader cannot; remove its `approval`, or name another tool");
        }
        Ok(confined.into())
    }
}

impl Broker {
    /// In its caller's place, as waiting for another could deadlock, but with a clock and memory of its own.
    pub(super) fn pass_to_reader(
        self: Arc<Self>,
        caller: &Frame,
        reader: Arc<BoundTool>,
        file: LentFile,
    ) -> impl Future<Output = Result<Output>> + use<> {
        let (tenant, credential) = (caller.attempt.context.tenant.clone(), caller.attempt.context.credential.clone());
        let input = json!({"path": format!("{WORKSPACE}/{}", file.name)});
        let context = Context { credential, ..Context::new(tenant.clone()) };
        let mut attempt = Attempt::new(caller.attempt.run, context, caller.attempt.volumes.clone());
        attempt.lent = Some(file);
        attempt.admission.draw_on(&self.shares.memory);
        let (attempt, caller) = (Arc::new(attempt), caller.tool.clone());
        let reading = async move {
            let mut record = self.audit.begin(&attempt, &reader.spec.name, Some(caller));
            let passing = self.pass_to(Position { attempt: &attempt, caller: None }, reader, input, &mut record);
            let ended = self.shares.cores.run(&tenant, passing).await;
            record.finish_nested(&ended);
            ended.map_err(|stop| match stop {
                Stop::Failed(error) | Stop::NotNow(error) => error,
                Stop::Waiting(_) => ErrorKind::Denied.because("a reader cannot wait for a person"),
            })
        };
        reading.in_current_span()
    }
}
