//! Heat spreads through a plate that is split over several devices, which trade their edge rows at every step.
//!
//! ```text
//! cargo run --release --example heat -- cuda:0 cuda:1
//! ```
//!
//! Each device computes its inner rows while the edges travel; `--no-overlap` shows what that saves.
//! The result must equal, bit for bit, that of one device. `mpi/` does the same over several processes.

mod slab;

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use falx::prelude::*;
use indicatif::ProgressBar;

use crate::slab::{Side, Slab};

/// Heat diffusion, split over several devices.
#[derive(Parser)]
struct Arguments {
    /// Selectors, such as `cuda:0 vulkan:1 cpu`. With none, the best device is opened three times over.
    devices: Vec<String>,
    /// Cells along a side of the plate.
    #[arg(long, default_value_t = 1024)]
    size: usize,
    #[arg(long, default_value_t = 2000)]
    steps: usize,
    /// Use one queue on each device, so that it waits while the edge rows travel.
    #[arg(long)]
    no_overlap: bool,
}

fn main() -> ExitCode {
    run(&Arguments::parse()).inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(&Arguments { ref devices, size, steps, no_overlap }: &Arguments) -> Result<(), Box<dyn Error>> {
    let devices = if devices.is_empty() {
        let best = Device::best()?;
        vec![best.independent(), best.independent(), best]
    } else {
        devices.iter().map(|selector| Device::select(selector)).collect::<Result<_, _>>()?
    };
    if size < devices.len() {
        return Err(format!("{} devices need a --size of at least that, not {size}", devices.len()).into());
    }
    let mut slabs = divide(&devices, size, !no_overlap)?;
    let start = Instant::now();
    let plate = simulate(&mut slabs, steps)?;
    let time = start.elapsed();
    if plate != slab::undivided(&devices[0].queue()?, size, steps)? {
        return Err("the result differs from that of one device".into());
    }
    print!("{}", slab::picture(&plate, size));
    println!(
        "{steps} steps of {size}×{size} cells on {} devices in {time:.2?}, equal to one device's result",
        devices.len()
    );
    Ok(())
}

fn divide(devices: &[Device], size: usize, overlap: bool) -> falx::Result<Vec<Slab>> {
    let slab = |(part, device): (usize, &Device)| {
        let queue = device.queue()?;
        let mut slab = Slab::new(&queue, size, slab::share(size, part, devices.len()))?;
        if !overlap {
            slab.interior = queue;
        }
        Ok(slab)
    };
    devices.iter().enumerate().map(slab).collect()
}

/// falx orders each copy after the launch that wrote its row, and the launch that reads the halo after the copy.
fn trade_edges(slabs: &mut [Slab]) -> falx::Result<()> {
    for border in 1..slabs.len() {
        let [above, below] = &mut slabs[border - 1..=border] else { unreachable!("a border has two sides") };
        below.halo(Side::Above).copy_from(&above.edge(Side::Below))?;
        above.halo(Side::Below).copy_from(&below.edge(Side::Above))?;
    }
    Ok(())
}

fn simulate(slabs: &mut [Slab], steps: usize) -> falx::Result<Vec<f32>> {
    let progress = ProgressBar::new(steps as u64);
    for step in 1..=steps {
        trade_edges(slabs)?;
        let events = slabs.iter_mut().map(Slab::step).collect::<falx::Result<Vec<_>>>()?;
        slab::show(&progress, step, &events.concat())?;
    }
    let parts = slabs.iter().map(Slab::temperatures).collect::<falx::Result<Vec<_>>>()?;
    progress.finish_and_clear();
    Ok(parts.concat())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slab::{AMBIENT, HOT};

    const SIZE: usize = 23;

    fn step_on_the_host(now: &[f32]) -> Vec<f32> {
        let at =
            |row: usize, column: usize| if row < SIZE && column < SIZE { now[row * SIZE + column] } else { AMBIENT };
        let cell = |(y, x): (usize, usize)| {
            let around = at(y, x.wrapping_sub(1)) + at(y, x + 1) + at(y.wrapping_sub(1), x) + at(y + 1, x);
            at(y, x) + 0.2 * (around - 4.0 * at(y, x))
        };
        (0..SIZE * SIZE).map(|n| cell((n / SIZE, n % SIZE))).collect()
    }

    #[test]
    fn any_number_of_devices_gives_the_hosts_result() -> falx::Result<()> {
        let best = Device::best()?;
        let start = slab::undivided(&best.queue()?, SIZE, 0)?;
        // The points of a grid within a distance of 5.
        assert_eq!(start.iter().filter(|&&cell| cell == HOT).count(), 81);
        let expected = (0..70).fold(start, |now, _| step_on_the_host(&now));
        for count in [1, 2, 5, 15] {
            let devices: Vec<_> = (0..count).map(|_| best.independent()).collect();
            assert_eq!(simulate(&mut divide(&devices, SIZE, true)?, 70)?, expected);
        }
        Ok(())
    }

    #[test]
    fn edges_are_computed_and_traded_while_the_interior_is_held_up() -> falx::Result<()> {
        let best = Device::best()?;
        let mut slabs = divide(&[best.independent(), best.independent()], SIZE, true)?;
        let (open, gate) = std::sync::mpsc::channel::<()>();
        slabs[0].interior.host_task(move || gate.recv().unwrap_or_default())?;
        trade_edges(&mut slabs)?;
        let held = slabs[0].step()?;
        slabs[1].step()?;
        trade_edges(&mut slabs)?;

        let expected = slab::undivided(&best.queue()?, SIZE, 1)?;
        let border = slab::share(SIZE, 1, 2).start * SIZE;
        assert_eq!(slabs[0].halo(Side::Below).to_vec()?, expected[border..][..SIZE]);
        assert_eq!(slabs[1].halo(Side::Above).to_vec()?, expected[border - SIZE..border]);
        assert!(!held.iter().all(Event::is_complete));
        drop(open);
        assert_eq!(slabs[0].temperatures()?, expected[..border]);
        Ok(())
    }

    #[test]
    fn a_plate_with_fewer_rows_than_devices_is_refused() {
        let error = run(&Arguments::parse_from(["heat", "--size", "2"])).unwrap_err();
        assert_eq!(error.to_string(), "3 devices need a --size of at least that, not 2");
    }
}
