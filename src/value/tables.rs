//! Hash tables for loops over cells.

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::scan;

/// Entries with their hashes. A search goes by the hash alone, which is small enough to be inlined, and only
/// then checks what it has found.
#[derive(Clone)]
pub struct Hashed<T>(HashTable<(u64, T)>);

impl<T> Hashed<T> {
    pub fn with_capacity(count: usize) -> Self {
        Hashed(HashTable::with_capacity(count))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, is_it: impl Fn(&T) -> bool + Copy) -> Option<&T> {
        let (_, first) = self.0.find(hash, |(own, _)| *own == hash)?;
        if is_it(first) { Some(first) } else { self.find_among_twins(hash, is_it) }
    }

    #[cold]
    #[inline(never)]
    fn find_among_twins(&self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<&T> {
        self.0.find(hash, |(_, entry)| is_it(entry)).map(|(_, entry)| entry)
    }

    /// The entry must be new.
    #[inline(never)]
    pub fn insert(&mut self, hash: u64, entry: T) {
        self.0.insert_unique(hash, (hash, entry), |(own, _)| *own);
    }
}

/// A map from text, whose search calls no `memcmp` for short keys.
#[derive(Clone)]
pub struct TextMap<K, V> {
    entries: Hashed<(K, V)>,
    seed: RandomState,
}

impl<K, V> Default for TextMap<K, V> {
    fn default() -> Self {
        TextMap { entries: Hashed::with_capacity(0), seed: RandomState::default() }
    }
}

impl<K: AsRef<str>, V> TextMap<K, V> {
    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&V> {
        let key = key.as_bytes();
        let (_, value) = self.entries.find(
            scan::hash(&self.seed, key),
            #[inline(always)]
            move |(own, _)| scan::same(own.as_ref().as_bytes(), key),
        )?;
        Some(value)
    }

    /// The key must be new.
    pub fn insert(&mut self, key: K, value: V) {
        self.entries.insert(scan::hash(&self.seed, key.as_ref().as_bytes()), (key, value));
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.entries.0.iter().map(|(_, (_, value))| value)
    }
}

impl<K: AsRef<str>, V> FromIterator<(K, V)> for TextMap<K, V> {
    /// Of equal keys, the first stays.
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = TextMap::default();
        for (key, value) in entries {
            if map.get(key.as_ref()).is_none() {
                map.insert(key, value);
            }
        }
        map
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_that_share_a_hash_are_told_apart() {
        let mut table = Hashed::with_capacity(0);
        (0..40).for_each(|entry| table.insert(7, entry));
        for wanted in 0..50 {
            assert_eq!(table.find(7, |entry| *entry == wanted), (wanted < 40).then_some(&wanted));
        }
    }
}
