//! Spreads a key over the key's columns, bit by bit, so that all of them vary.

use super::{Cell, Field, Role, Schema};
use crate::load::{FIRST_SPARE_KEY, KEYS_PER_LOAD};

/// So many keys in a row differ only outside the bucket key, and so share a prefix.
const NEIGHBOUR_BITS: usize = 2;
/// Next come the bits of the load, and then the rest of the key's number within that load.
const OWNER_BITS: usize = 8;
const ALL_BITS: usize = 48;
const SPARE_OWNER: u64 = (1 << OWNER_BITS) - 1;

/// The column of each bit.
pub(super) fn deal(columns: &[Field], keyed: &[usize], bucket_key: &[usize]) -> Vec<usize> {
    let mut bits: Vec<usize> = Vec::new();
    while bits.len() < ALL_BITS {
        let taken = |place: usize| bits.iter().filter(|it| **it == place).count() as u32;
        let with_room = keyed
            .iter()
            .copied()
            .filter(|it| taken(*it) < columns[*it].kind.bits());
        let is_second_choice = |place| bucket_key.contains(&place) == (bits.len() < NEIGHBOUR_BITS);
        match with_room.min_by_key(|it| (is_second_choice(*it), taken(*it))) {
            Some(place) => bits.push(place),
            None => break,
        }
    }
    bits
}

fn packed(key: u64) -> u64 {
    let (owner, number) = ((key / KEYS_PER_LOAD).min(SPARE_OWNER), key % KEYS_PER_LOAD);
    let (group, neighbour) = (number >> NEIGHBOUR_BITS, number % (1 << NEIGHBOUR_BITS));
    ((group << OWNER_BITS | owner) << NEIGHBOUR_BITS) | neighbour
}

fn unpacked(packed: u64) -> u64 {
    let (rest, neighbour) = (packed >> NEIGHBOUR_BITS, packed % (1 << NEIGHBOUR_BITS));
    let first = match rest % (1 << OWNER_BITS) {
        SPARE_OWNER => FIRST_SPARE_KEY,
        owner => owner * KEYS_PER_LOAD,
    };
    first + ((rest >> OWNER_BITS) << NEIGHBOUR_BITS | neighbour)
}

impl Schema {
    /// A row with only its key and its partition. `None` if the key's columns are too narrow.
    pub fn key_row(&self, key: u64, partition: Option<&str>) -> Option<Vec<Cell>> {
        let packed = packed(key);
        let cell = |(place, role): (usize, &Role)| match role {
            Role::Key if self.key_bits.is_empty() => Cell::Int(key as i64),
            Role::Key => {
                let own = self.bits_of(place).enumerate();
                self.columns[place]
                    .kind
                    .holding(own.map(|(to, from)| (packed >> from & 1) << to).sum())
            }
            Role::Partition => partition.map_or(Cell::Null, |it| Cell::Text(it.to_owned())),
            _ => Cell::Null,
        };
        let fits = self.key_bits.is_empty() || packed >> self.key_bits.len() == 0;
        fits.then(|| self.roles.iter().enumerate().map(cell).collect())
    }

    /// `None` if no key gives these cells.
    pub(super) fn key_in(&self, row: &[Cell]) -> Option<u64> {
        let mut packed = 0;
        for place in (0..self.roles.len()).filter(|it| self.roles[*it] == Role::Key) {
            let mut number = self.columns[place].kind.number_in(&row[place])?;
            if self.key_bits.is_empty() {
                return Some(number);
            }
            for bit in self.bits_of(place) {
                packed |= (number & 1) << bit;
                number >>= 1;
            }
            (number == 0).then_some(())?;
        }
        Some(unpacked(packed))
    }

    fn bits_of(&self, place: usize) -> impl Iterator<Item = usize> {
        (0..self.key_bits.len()).filter(move |bit| self.key_bits[*bit] == place)
    }
}
