//! A cache that tenants share. When it is full, whoever holds the most gives way, so no tenant can
//! push out one that holds less. What lies unused is forgotten.

use crate::support::blocking;
use crate::tool::TenantId;
use lru::LruCache;
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

pub(super) struct FairCache<K, V: ?Sized> {
    state: Arc<Mutex<State<K, V>>>,
    idle_time: Duration,
}

struct State<K, V: ?Sized> {
    shelves: HashMap<TenantId, Shelf<K, V>>,
    weight: usize,
    /// Only while there are entries, so that an idle host has no timer.
    is_swept: bool,
}

/// One tenant's entries.
struct Shelf<K, V: ?Sized> {
    entries: LruCache<K, Entry<V>>,
    weight: usize,
}

struct Entry<V: ?Sized> {
    value: Arc<V>,
    weight: usize,
    used_at: Instant,
}

impl<K: Clone + Eq + Hash + Send + 'static, V: ?Sized + Send + Sync + 'static> FairCache<K, V> {
    /// An entry goes once it has been unused for `idle_time`, or up to half as long again.
    pub fn new(idle_time: Duration) -> Self {
        Self { state: Arc::new(State { shelves: HashMap::new(), weight: 0, is_swept: false }.into()), idle_time }
    }

    pub fn get(&self, tenant: &TenantId, key: &K) -> Option<Arc<V>> {
        let mut state = self.state.lock();
        let entry = state.shelves.get_mut(tenant)?.entries.get_mut(key)?;
        entry.used_at = Instant::now();
        Some(entry.value.clone())
    }

    /// Keeps `value`, unless the key has one already, and returns the one that is kept. That now
    /// counts as `weight`, and others make way until all are within `capacity`, but for what is in use.
    pub fn keep(&self, tenant: &TenantId, key: K, value: Arc<V>, weight: usize, capacity: usize) -> Arc<V> {
        let mut state = self.state.lock();
        let value = state.remove(tenant, &key).unwrap_or(value);
        let new_shelf = || Shelf { entries: LruCache::unbounded(), weight: 0 };
        let shelf = state.shelves.entry(tenant.clone()).or_insert_with(new_shelf);
        shelf.entries.put(key, Entry { value: value.clone(), weight, used_at: Instant::now() });
        shelf.weight += weight;
        state.weight += weight;
        let evicted: Vec<_> = std::iter::from_fn(|| state.evict_one_beyond(capacity)).collect();
        if !std::mem::replace(&mut state.is_swept, true) {
            tokio::spawn(sweep(Arc::downgrade(&self.state), self.idle_time));
        }
        drop(state);
        drop_slowly(evicted);
        value
    }

    #[cfg(feature = "search")]
    pub fn forget(&self, tenant: &TenantId) {
        let mut state = self.state.lock();
        let shelf = state.shelves.remove(tenant).inspect(|shelf| state.weight -= shelf.weight);
        drop(state);
        drop_slowly(Vec::from_iter(shelf));
    }
}

impl<V: ?Sized> Entry<V> {
    /// Forgetting it would free nothing, and its next user would make a second.
    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.value) > 1
    }
}

impl<K: Clone + Eq + Hash, V: ?Sized> State<K, V> {
    fn remove(&mut self, tenant: &TenantId, key: &K) -> Option<Arc<V>> {
        let shelf = self.shelves.get_mut(tenant)?;
        let Entry { value, weight, .. } = shelf.entries.pop(key)?;
        shelf.weight -= weight;
        self.weight -= weight;
        if shelf.entries.is_empty() {
            self.shelves.remove(tenant);
        }
        Some(value)
    }

    fn evict_one_beyond(&mut self, capacity: usize) -> Option<Arc<V>> {
        if self.weight <= capacity {
            return None;
        }
        let oldest_of_each = self.shelves.iter().filter_map(|(tenant, shelf)| {
            let (key, entry) = shelf.entries.iter().rfind(|(_, entry)| !entry.is_in_use())?;
            Some(((shelf.weight, Reverse(entry.used_at)), tenant, key))
        });
        let ((weight, _), tenant, key) = oldest_of_each.max_by_key(|(rank, ..)| *rank)?;
        // Heavier shelves are all in use. What they hold beyond this one is theirs to give up later.
        let fair_total: usize = self.shelves.values().map(|shelf| shelf.weight.min(weight)).sum();
        if fair_total <= capacity {
            return None;
        }
        self.remove(&tenant.clone(), &key.clone())
    }

    fn remove_idle(&mut self, idle_time: Duration) -> Vec<Arc<V>> {
        let mut idle = Vec::new();
        for (tenant, shelf) in &mut self.shelves {
            for (key, entry) in &mut shelf.entries {
                if entry.is_in_use() {
                    entry.used_at = Instant::now();
                } else if entry.used_at.elapsed() >= idle_time {
                    idle.push((tenant.clone(), key.clone()));
                }
            }
        }
        idle.iter().filter_map(|(tenant, key)| self.remove(tenant, key)).collect()
    }
}

async fn sweep<K: Clone + Eq + Hash, V: ?Sized>(cache: Weak<Mutex<State<K, V>>>, idle_time: Duration) {
    loop {
        tokio::time::sleep(idle_time / 2).await;
        let Some(cache) = cache.upgrade() else { return };
        let (idle, is_empty) = {
            let mut state = cache.lock();
            let idle = state.remove_idle(idle_time);
            state.is_swept = !state.shelves.is_empty();
            (idle, !state.is_swept)
        };
        drop_slowly(idle);
        if is_empty {
            return;
        }
        // The runtime may have shut down meanwhile, and its timer would panic.
        tokio::task::yield_now().await;
    }
}

fn drop_slowly<T>(values: Vec<T>) {
    if !values.is_empty() {
        blocking(|| drop(values));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn until_gone(value: &Weak<u8>) {
        let gone = async {
            while value.strong_count() > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(Duration::from_mins(2), gone).await.unwrap();
    }

    fn tenant(number: usize) -> TenantId {
        number.to_string().parse().unwrap()
    }

    #[tokio::test]
    async fn a_large_entry_in_use_pushes_out_no_smaller_tenant() {
        let cache = FairCache::new(Duration::from_hours(1));
        let keep = |number, weight| cache.keep(&tenant(number), (), Arc::new(()), weight, 8);
        let kept = || Vec::from_iter((0..5).filter(|number| cache.get(&tenant(*number), &()).is_some()));
        (1..5).for_each(|number| drop(keep(number, 1)));
        let large = keep(0, 8);
        keep(1, 1);
        assert_eq!(kept(), [0, 1, 2, 3, 4]);
        drop(large);
        keep(1, 1);
        assert_eq!(kept(), [1, 2, 3, 4]);
    }

    #[tokio::test]
    async fn ever_larger_newcomers_overshoot_only_by_what_is_in_use() {
        let cache = FairCache::new(Duration::from_hours(1));
        for weight in 1..100 {
            let _in_use = cache.keep(&tenant(weight), (), Arc::new(()), weight, 100);
            assert!(cache.state.lock().weight <= 100 + weight);
        }
    }

    #[tokio::test]
    async fn what_lies_idle_is_forgotten_and_what_is_in_use_is_not() {
        let (cache, tenant) = (FairCache::new(Duration::from_millis(10)), TenantId::default());
        // The second round finds the cache empty, and its sweeping ended.
        for _ in 0..2 {
            let in_use = cache.keep(&tenant, "in use", Arc::new(1), 1, 2);
            let idle = Arc::downgrade(&cache.keep(&tenant, "idle", Arc::new(2), 1, 2));
            until_gone(&idle).await;
            assert_eq!(cache.get(&tenant, &"in use"), Some(1.into()));
            let released = Arc::downgrade(&in_use);
            drop(in_use);
            until_gone(&released).await;
        }
    }
}
