//! How tenants share the host: its places for calls, its memory and its cores.

mod activity;
mod admission;
mod cores;
mod memory;
mod places;

pub(crate) use activity::Activity;
pub(crate) use admission::{Admission, Admitted, Charge};
pub(crate) use cores::Cores;
#[cfg(feature = "server")]
pub(crate) use memory::Held;
pub(crate) use memory::{Amount, Memory};

use crate::policy::HostSettings;
use activity::Activities;
use bytesize::ByteSize;
use places::Places;
use std::sync::Arc;

pub(crate) struct Shares {
    pub activities: Activities,
    pub places: Arc<Places>,
    pub cores: Arc<Cores>,
    /// What running calls hold.
    pub memory: Arc<Memory>,
    /// What calls hold before they have a place. It is kept apart, as they wait for the running ones.
    pub arriving: Arc<Memory>,
}

impl Shares {
    /// `slots` are those of the instance pool.
    pub fn new(settings: &HostSettings, slots: u32) -> Self {
        let (memory, arriving) = (Memory::new(slots), Memory::new(0));
        let (activities, places) = (Activities::default(), Places::new(settings));
        let shares = Self { activities, places, cores: Cores::new().into(), memory, arriving };
        shares.follow(settings);
        shares
    }

    pub fn follow(&self, settings: &HostSettings) {
        let whole = settings.memory.map_or_else(memory::default_limit, |limit| limit.as_u64());
        self.arriving.set_limit(ByteSize(whole / 4));
        self.memory.set_limit(ByteSize(whole - whole / 4));
    }
}
