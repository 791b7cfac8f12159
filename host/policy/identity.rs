//! Who is behind a request, and what that lets them do.

use crate::tool::{Context, ErrorKind, Object, Result, TenantId, WaitKind};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use std::fmt;

/// What a credential lets its holder do. Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Lists and calls tools, follows and cancels runs, and answers questions.
    Caller,
    /// Also answers every other kind of wait.
    Approver,
    /// Also sees the plugins, their grants and their load errors.
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a credential may do with the workspace at `/v1/files`, where no tool and no approval stands between.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum FileAccess {
    /// Nothing.
    #[default]
    None,
    /// Lists and downloads.
    Read,
    /// Also uploads and deletes.
    Write,
}

impl fmt::Display for FileAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The holder of a credential. No request can change any of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Identity {
    /// How the audit log and timelines name the holder.
    pub name: String,
    /// `None` for every tenant.
    pub tenant: Option<TenantId>,
    /// What the holder may do.
    pub role: Role,
    /// Request context that every call gets, and that rules trust.
    pub context: Object,
    /// If not empty, the holder gets only the tools of these toolsets.
    pub toolsets: Vec<String>,
    /// The kinds of wait that a caller may answer besides questions.
    pub answers: Vec<WaitKind>,
    /// The user that an identity provider vouches for.
    pub subject: Option<String>,
    /// No role includes it.
    #[serde(default)]
    pub files: FileAccess,
}

/// The runs that exist for someone. `None` is for all.
pub(crate) struct Reach {
    pub tenant: Option<TenantId>,
    pub scope: Option<String>,
}

impl Reach {
    pub fn of_call(context: &Context) -> Self {
        Self { tenant: Some(context.tenant.clone()), scope: context.scope.clone() }
    }

    pub fn covers(&self, tenant: &TenantId, scope: Option<&str>) -> bool {
        self.tenant.as_ref().is_none_or(|own| own == tenant)
            && self.scope.as_deref().is_none_or(|own| scope == Some(own))
    }
}

impl Identity {
    /// An identity with no fixed context or toolsets, and no access to files.
    pub fn new(name: impl Into<String>, tenant: Option<TenantId>, role: Role) -> Self {
        let (context, toolsets, answers, subject, files) = Default::default();
        Self { name: name.into(), tenant, role, context, toolsets, answers, subject, files }
    }

    /// Whoever has the shell, or the program that embeds the host.
    pub(crate) fn operator() -> Self {
        Self { files: FileAccess::Write, ..Self::new("operator", None, Role::Admin) }
    }

    pub(crate) fn reach(&self) -> Reach {
        Reach { tenant: self.tenant.clone(), scope: self.scope() }
    }

    /// A caller whose credential fixes a user, context or toolsets has only the runs that began with
    /// the same. Another credential like it, as after rotation, has the same scope.
    fn scope(&self) -> Option<String> {
        let is_narrow = self.subject.is_some() || !self.context.is_empty() || !self.toolsets.is_empty();
        (self.role == Role::Caller && is_narrow).then(|| {
            let mut fixed = serde_json::json!([self.subject, self.context, BTreeSet::from_iter(&self.toolsets)]);
            fixed.sort_all_objects();
            hex::encode(Sha256::digest(fixed.to_string()))
        })
    }

    fn is_for(&self, tenant: &TenantId) -> bool {
        self.tenant.as_ref().is_none_or(|own| own == tenant)
    }

    /// Whether the holder may answer waits of this kind.
    pub fn may_answer(&self, kind: WaitKind) -> bool {
        kind == WaitKind::Question || self.role >= Role::Approver || self.answers.contains(&kind)
    }

    pub(crate) fn check_may_answer(&self, kind: WaitKind) -> Result<()> {
        if self.may_answer(kind) {
            return Ok(());
        }
        Err(ErrorKind::Denied
            .because(format!("this credential cannot answer a wait of kind {kind}; an approver must answer it")))
    }

    /// The context of the holder's calls. A request names a tenant only if the credential is for all
    /// of them, and can only narrow the credential's toolsets.
    pub fn context(&self, tenant: Option<TenantId>, toolsets: Vec<String>) -> Result<Context> {
        let tenant = self.narrow(tenant)?.ok_or_else(|| {
            ErrorKind::InvalidContext.because("this credential is for every tenant, so name one with `?tenant=`")
        })?;
        if let Some(other) = toolsets.iter().find(|name| !self.toolsets.is_empty() && !self.toolsets.contains(name)) {
            return Err(ErrorKind::Denied.because(format!(
                "this credential does not have the toolset {other:?}; choose among: {}",
                self.toolsets.join(", ")
            )));
        }
        Ok(Context {
            request: self.context.clone(),
            toolsets: if toolsets.is_empty() { self.toolsets.clone() } else { toolsets },
            credential: Some(self.name.as_str().into()),
            scope: self.scope(),
            ..Context::new(tenant)
        })
    }

    /// The tenant that a request is about, or `None` for all.
    pub(crate) fn narrow(&self, asked: Option<TenantId>) -> Result<Option<TenantId>> {
        match asked {
            Some(other) if !self.is_for(&other) => {
                Err(ErrorKind::Denied.because("the credential fixes the tenant; leave out `tenant`"))
            }
            asked => Ok(asked.or_else(|| self.tenant.clone())),
        }
    }
}
