//! Maps that forget what nobody uses.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

/// Beyond this many entries, those that nobody holds are forgotten.
const MAX_REMEMBERED: usize = 16_384;

/// Call this before adding to a map of things that can be forgotten. It keeps the map's size, and
/// its own cost, in step with how many are in use.
pub(crate) fn sweep_if_full<K: Eq + Hash, V>(map: &mut HashMap<K, V>, is_in_use: impl Fn(&V) -> bool) {
    if map.len() == map.capacity() {
        map.retain(|_, value| is_in_use(value));
        map.reserve(map.len());
    }
}

/// The value that all users of `key` share.
pub(crate) fn shared_entry<K: Eq + Hash, V: Default>(map: &Mutex<HashMap<K, Arc<V>>>, key: K) -> Arc<V> {
    let mut map = map.lock();
    if map.len() >= MAX_REMEMBERED {
        sweep_if_full(&mut map, |value| Arc::strong_count(value) > 1);
    }
    map.entry(key).or_default().clone()
}
