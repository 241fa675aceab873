//! A map from text, for loops over cells. Its search is inlined, and calls no `memcmp` for short keys.

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::scan;

#[derive(Clone)]
pub struct TextMap<K, V> {
    entries: HashTable<(K, V)>,
    seed: RandomState,
}

impl<K, V> Default for TextMap<K, V> {
    fn default() -> Self {
        TextMap { entries: HashTable::new(), seed: RandomState::default() }
    }
}

impl<K: AsRef<str>, V> TextMap<K, V> {
    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&V> {
        let key = key.as_bytes();
        let found = self.entries.find(
            scan::hash(&self.seed, key),
            #[inline(always)]
            |(own, _)| scan::same(own.as_ref().as_bytes(), key),
        );
        found.map(|(_, value)| value)
    }

    /// Gives the value that the key had.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let hash = |key: &K| scan::hash(&self.seed, key.as_ref().as_bytes());
        if let Some((_, old)) = self.entries.find_mut(hash(&key), |(own, _)| own.as_ref() == key.as_ref()) {
            return Some(std::mem::replace(old, value));
        }
        self.entries.insert_unique(hash(&key), (key, value), |(own, _)| hash(own));
        None
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.entries.iter().map(|(_, value)| value)
    }
}

impl<K: AsRef<str>, V> FromIterator<(K, V)> for TextMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = TextMap::default();
        entries.into_iter().for_each(|(key, value)| _ = map.insert(key, value));
        map
    }
}
