//! Hash tables for loops over cells.

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::scan;

/// Entries with their hashes. A search by the hash alone is small enough to be inlined. Its caller checks
/// what it has found, and seldom needs the full search.
#[derive(Clone)]
pub struct Hashed<T>(HashTable<(u64, T)>);

impl<T> Hashed<T> {
    pub fn with_capacity(count: usize) -> Self {
        Hashed(HashTable::with_capacity(count))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// An entry with this hash. Very rarely, others have it too.
    #[inline(always)]
    pub fn likely(&self, hash: u64) -> Option<&T> {
        self.0.find(hash, |(own, _)| *own == hash).map(|(_, entry)| entry)
    }

    #[cold]
    pub fn find(&self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<&T> {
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
        Self::with_capacity(0)
    }
}

impl<K, V> TextMap<K, V> {
    pub fn with_capacity(count: usize) -> Self {
        TextMap { entries: Hashed::with_capacity(count), seed: RandomState::default() }
    }
}

impl<K: AsRef<str>, V> TextMap<K, V> {
    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&V> {
        self.confirm(self.likely(self.hash(key)), key)
    }

    /// The first of the three steps of [`TextMap::get`]. When each is taken for many keys in a short loop of its own,
    /// the processor waits for the memory of many entries at once.
    #[inline(always)]
    pub fn hash(&self, key: &str) -> u64 {
        scan::hash(&self.seed, key.as_bytes())
    }

    #[inline(always)]
    pub fn likely(&self, hash: u64) -> Option<&(K, V)> {
        self.entries.likely(hash)
    }

    #[inline(always)]
    pub fn confirm<'a>(&'a self, likely: Option<&'a (K, V)>, key: &str) -> Option<&'a V> {
        let (own, value) = likely?;
        if scan::same(own.as_ref().as_bytes(), key.as_bytes()) {
            return Some(value);
        }
        self.entries.find(self.hash(key), |(own, _)| own.as_ref() == key).map(|(_, value)| value)
    }

    /// The key must be new.
    pub fn insert(&mut self, key: K, value: V) {
        self.entries.insert(self.hash(key.as_ref()), (key, value));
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
