//! Damages valid modules, with a fixed seed. The fuzz target goes further.

use std::path::PathBuf;

use compute_nodes_shader::GlslOptions;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::exercise::exercise;
use crate::repository;
use crate::support::options;

const HEADER_WORDS: usize = 5;

/// One change to the instruction that the first index picks.
#[derive(Clone, Debug)]
enum Mutation {
    Set(Index, u32),
    Flip(Index, u32),
    Opcode(u32),
    Resize(usize),
    Remove,
    CopyTo(Index),
    MoveTo(Index),
}

fn mutation() -> impl Strategy<Value = Mutation> {
    let extremes = prop::sample::select(&[0xFFFF, 1 << 30, 1 << 31, u32::MAX][..]);
    let word = prop_oneof![3 => 0..8_u32, 3 => 0..120_u32, 1 => extremes];
    prop_oneof![
        5 => (any::<Index>(), word).prop_map(|(at, word)| Mutation::Set(at, word)),
        2 => (any::<Index>(), 0..32_u32).prop_map(|(at, bit)| Mutation::Flip(at, bit)),
        1 => (0..400_u32).prop_map(Mutation::Opcode),
        1 => (1..9_usize).prop_map(Mutation::Resize),
        1 => Just(Mutation::Remove),
        1 => any::<Index>().prop_map(Mutation::CopyTo),
        1 => any::<Index>().prop_map(Mutation::MoveTo),
    ]
}

/// The header, then each instruction.
fn split(bytes: &[u8]) -> Vec<Vec<u32>> {
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    let words: Vec<u32> = words.collect();
    let (header, mut rest) = words.split_at(HEADER_WORDS);
    let mut parts = vec![header.to_vec()];
    while let Some(first) = rest.first() {
        let (instruction, tail) = rest.split_at(*first as usize >> 16);
        parts.push(instruction.to_vec());
        rest = tail;
    }
    parts
}

fn apply(parts: &mut Vec<Vec<u32>>, target: Index, mutation: Mutation) {
    let position = target.index(parts.len());
    let mut part = parts.remove(position);
    let mut destination = position;
    match mutation {
        Mutation::Set(at, word) => *at.get_mut(&mut part) = word,
        Mutation::Flip(at, bit) => *at.get_mut(&mut part) ^= 1 << bit,
        Mutation::Opcode(opcode) => part[0] = part[0] & !0xFFFF | opcode,
        Mutation::Resize(length) => {
            part.resize(length, 1);
            part[0] = (length as u32) << 16 | part[0] & 0xFFFF;
        }
        Mutation::Remove => return,
        Mutation::CopyTo(at) => parts.insert(at.index(parts.len()), part.clone()),
        Mutation::MoveTo(at) => destination = at.index(parts.len()),
    }
    parts.insert(destination, part);
}

/// With `FUZZ_CORPUS` set, also writes the seeds into that folder.
fn seeds() -> Vec<Vec<u8>> {
    let debug = GlslOptions {
        debug_info: true,
        ..options((1, 5))
    };
    let variants = [options((1, 0)), options((1, 3)), options((1, 6)), debug];
    let fixtures = repository::fixtures();
    let seeds = fixtures
        .iter()
        .flat_map(|shader| variants.map(|v| shader.compile(v)));
    let seeds: Vec<_> = seeds.collect();
    if let Some(folder) = std::env::var_os("FUZZ_CORPUS").map(PathBuf::from) {
        std::fs::create_dir_all(&folder).unwrap();
        for (number, seed) in seeds.iter().enumerate() {
            std::fs::write(folder.join(format!("seed_{number}")), seed).unwrap();
        }
    }
    seeds
}

#[test]
fn damaged_modules_never_panic() {
    const CASES: u32 = 3000;
    let seeds = seeds();
    assert!(seeds.iter().all(|seed| exercise(seed)));
    let mut runner = TestRunner::new(Config {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let mutations = prop::collection::vec((any::<Index>(), mutation()), 1..4);
    let survivors = std::cell::Cell::new(0);
    let result = runner.run(&(any::<Index>(), mutations), |(seed, mutations)| {
        let mut parts = split(seed.get::<Vec<u8>>(&seeds));
        for (target, mutation) in mutations {
            apply(&mut parts, target, mutation);
        }
        let bytes: Vec<u8> = parts
            .concat()
            .into_iter()
            .flat_map(u32::to_le_bytes)
            .collect();
        survivors.update(|count| count + u32::from(exercise(&bytes)));
        Ok(())
    });
    result.unwrap();
    // The damage must be mild enough to reach the rewriter, and yet be damage.
    assert!(
        (CASES / 20..CASES / 2).contains(&survivors.get()),
        "{survivors:?}"
    );
}
