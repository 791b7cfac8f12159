//! Every test drives the real thing: built components, the library, the binary and real clients.

mod admission;
mod approvals;
mod audit;
mod authoring;
mod cli;
mod clients;
mod commands;
mod context;
mod crashes;
mod files;
mod folder;
mod harness;
mod input;
mod limits;
mod loading;
mod mcp;
mod mcp_waiting;
mod mounts;
mod native;
mod nested;
mod plain;
mod policy;
mod replay;
mod runs;
mod suspension;
mod workspace;
