//! `index` and `search`.

use super::{Exit, Session};
use clap::Subcommand;

#[derive(Subcommand)]
pub(super) enum Command {}

pub(super) async fn run(_: &Session, command: Command) -> anyhow::Result<Exit> {
    match command {}
}
