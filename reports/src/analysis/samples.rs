//! Keeps examples of many groups in bounded memory. A rare group keeps all of its items, and a
//! plentiful one keeps its first and others at even steps.

pub struct Samples<T> {
    groups: Vec<Group<T>>,
    kept: usize,
    most: usize,
    /// Whether any item has been left out.
    pub is_thinned: bool,
}

struct Group<T> {
    seen: u64,
    stride: u64,
    items: Vec<T>,
}

impl<T> Samples<T> {
    pub fn new(most: usize) -> Self {
        Self {
            groups: Vec::new(),
            kept: 0,
            most,
            is_thinned: false,
        }
    }

    /// Groups are numbered from 0, and have to be far fewer than the items that are kept.
    pub fn push(&mut self, group: usize, item: impl FnOnce() -> T) {
        if self.groups.len() <= group {
            self.groups.resize_with(group + 1, || Group {
                seen: 0,
                stride: 1,
                items: Vec::new(),
            });
        }
        let group = &mut self.groups[group];
        if group.seen.is_multiple_of(group.stride) {
            group.items.push(item());
            self.kept += 1;
        }
        group.seen += 1;
        if self.kept > self.most {
            self.halve_the_largest();
        }
    }

    fn halve_the_largest(&mut self) {
        let largest = self.groups.iter_mut().max_by_key(|group| group.items.len());
        let largest = largest.expect("an item was just added");
        self.kept -= largest.items.len() / 2;
        largest.items = Vec::from_iter(std::mem::take(&mut largest.items).into_iter().step_by(2));
        largest.stride = largest.stride.saturating_mul(2);
        self.is_thinned = true;
    }

    pub fn of(&self, group: usize) -> &[T] {
        self.groups.get(group).map_or(&[], |group| &group.items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_thins_only_its_own_group_and_evenly() {
        let mut samples = Samples::new(20);
        for item in 0..1000 {
            samples.push(0, || item);
            if item % 200 == 7 {
                samples.push(1, || item);
            }
        }
        assert_eq!(samples.of(0), [0, 128, 256, 384, 512, 640, 768, 896]);
        assert_eq!(samples.of(1), [7, 207, 407, 607, 807]);
    }
}
