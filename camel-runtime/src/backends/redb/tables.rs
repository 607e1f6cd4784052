//! Values that expire.

use redb::{Error, ReadableTable, Table, TableDefinition, WriteTransaction};

use crate::backend::durable::now_millis;

/// Maps a name to its expiry and its value.
const VALUES: TableDefinition<'_, &[u8], (u64, &[u8])> = TableDefinition::new("values");
/// An index of the names by expiry.
const EXPIRIES: TableDefinition<'_, (u64, &[u8]), ()> = TableDefinition::new("expiries");

/// How many values one commit deletes for `clear` or for retention.
pub(super) const BATCH: usize = 1000;

pub(super) struct Tables<'t> {
    values: Table<'t, &'static [u8], (u64, &'static [u8])>,
    expiries: Table<'t, (u64, &'static [u8]), ()>,
    pub(super) now: u64,
    pub(super) has_changed: bool,
    /// Keys whose leases end if the commit succeeds.
    pub(super) confirmed: Vec<Vec<u8>>,
}

impl<'t> Tables<'t> {
    pub(super) fn open(transaction: &'t WriteTransaction) -> Result<Self, Error> {
        Ok(Self {
            values: transaction.open_table(VALUES)?,
            expiries: transaction.open_table(EXPIRIES)?,
            now: now_millis(),
            has_changed: false,
            confirmed: Vec::new(),
        })
    }

    pub(super) fn read<T>(
        &self,
        name: &[u8],
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<Option<T>, Error> {
        let held = self.values.get(name)?.filter(|held| held.value().0 > self.now);
        Ok(held.map(|held| read(held.value().1)))
    }

    pub(super) fn has(&self, name: &[u8]) -> Result<bool, Error> {
        Ok(self.read(name, |_| ())?.is_some())
    }

    pub(super) fn write(&mut self, name: &[u8], value: &[u8], retention: u64) -> Result<(), Error> {
        let expiry = self.now + retention;
        self.has_changed = true;
        let replaced = self.values.insert(name, (expiry, value))?.map(|held| held.value().0);
        if let Some(expiry) = replaced {
            self.expiries.remove((expiry, name))?;
        }
        self.expiries.insert((expiry, name), ())?;
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &[u8]) -> Result<(), Error> {
        let removed = self.values.remove(name)?.map(|held| held.value().0);
        if let Some(expiry) = removed {
            self.has_changed = true;
            self.expiries.remove((expiry, name))?;
        }
        Ok(())
    }

    /// Up to `count` names that start with `prefix`, in descending order, expired or not.
    pub(super) fn last_names(&self, prefix: &[u8], count: usize) -> Result<Vec<Vec<u8>>, Error> {
        // This sorts after every name with the prefix: a hashed key has only 33 bytes, and text
        // never holds 0xFF.
        let end = [prefix, &[0xff; 34]].concat();
        let names = self.values.range(prefix..end.as_slice())?.rev().take(count);
        names.map(|entry| Ok(entry?.0.value().to_vec())).collect()
    }

    /// Deletes one batch of expired values, and returns whether more remain.
    pub(super) fn sweep(&mut self) -> Result<bool, Error> {
        for _ in 0..BATCH {
            let oldest =
                self.expiries.first()?.map(|(key, _)| (key.value().0, key.value().1.to_vec()));
            let Some((expiry, name)) = oldest.filter(|(expiry, _)| *expiry <= self.now) else {
                return Ok(false);
            };
            self.has_changed = true;
            self.expiries.remove((expiry, name.as_slice()))?;
            if !self.has(&name)? {
                self.values.remove(name.as_slice())?;
            }
        }
        Ok(true)
    }
}
