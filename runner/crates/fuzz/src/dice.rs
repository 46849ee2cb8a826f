//! Random choices that are the same on every machine: ChaCha is specified to the bit, and nothing else is drawn on.

use rand_chacha::{
    ChaCha8Rng,
    rand_core::{Rng, SeedableRng},
};

pub struct Dice(ChaCha8Rng);

impl Dice {
    /// Each history has its own stream, so it does not matter which worker makes it.
    pub fn new(seed: u64, history: u64) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(history);
        Self(generator)
    }

    pub fn between(&mut self, least: usize, most: usize) -> usize {
        least + self.0.next_u32() as usize % (most - least + 1)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.between(1, 100) <= chance
    }

    /// One of `choices`, which is not empty.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.between(0, choices.len() - 1)].clone()
    }

    /// Each of `choices` with an even chance, but at least one if there is any.
    pub fn subset<T: Clone>(&mut self, choices: &[T]) -> Vec<T> {
        let kept: Vec<T> = choices.iter().filter(|_| self.percent(50)).cloned().collect();
        if kept.is_empty() && !choices.is_empty() { vec![self.pick(choices)] } else { kept }
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.between(0, last));
        }
    }
}
