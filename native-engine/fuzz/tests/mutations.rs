//! A seeded sample of what `dev/fuzz` does, without its guidance.

use std::{fs, io, panic};

use firesteel_expressions::XorShift;
use firesteel_fuzz::{TARGETS, Target, findings, runner};

#[global_allocator]
static ALLOCATOR: runner::Bounded = runner::Bounded;

const INPUTS_PER_TARGET: usize = 4000;

fn mutated(seed: &[u8], random: &mut XorShift) -> Vec<u8> {
    let mut input = seed.to_vec();
    for _ in 0..=random.next_below(3) {
        let at = 1 + random.next_below(input.len() as u32 - 1) as usize;
        match random.next_below(4) {
            0 => input.insert(at, input[at]),
            1 => input[at] = [0, 0x7F, 0x80, 0xFF][random.next_below(4) as usize],
            _ => input[at] = random.next_below(256) as u8,
        }
    }
    input
}

/// The inputs on which the fuzzer once found a fault.
fn former_findings(target: &Target) -> io::Result<Vec<Vec<u8>>> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/findings"))?.collect::<io::Result<Vec<_>>>()?;
    let own = files.iter().filter(|file| file.file_name().to_string_lossy().starts_with(target.name));
    own.map(|file| fs::read(file.path())).collect()
}

/// The hook for panics is the whole process's, so this is the file's only test.
#[test]
fn valid_inputs_are_read_and_damaged_ones_are_no_finding() {
    let (mut random, mut found) = (XorShift::new(1), Vec::new());
    // The text plug-in is a workspace of its own.
    for target in TARGETS.iter().filter(|target| target.name != "text") {
        let seeds = (target.seeds)().unwrap();
        for (number, seed) in seeds.iter().enumerate() {
            found.extend((target.run)(seed).err().map(|error| format!("{} seed {number}: {error}", target.name)));
        }
        let mut inputs = former_findings(target).unwrap();
        inputs.extend(seeds.iter().cycle().take(INPUTS_PER_TARGET).map(|seed| mutated(seed, &mut random)));
        findings::watch();
        found.extend(inputs.iter().filter_map(|input| findings::of(target, input)));
        drop(panic::take_hook());
    }
    found.sort();
    found.dedup();
    assert!(found.is_empty(), "{}", found.join("\n"));
}
