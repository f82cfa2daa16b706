//! Chooses the layout, how each product is done, and how far ahead loops load.

use std::ops::RangeInclusive;

use super::TileOptions;
use super::cooperative::Cooperation;
use super::layout::{BLOCK, Layout};
use super::survey::{Product, Survey};
use crate::{Factors, Kernel, LimitError, Matrices, Resource};

/// The most elements of one tile that an item holds.
pub(super) const MOST_SLOTS: u32 = 256;

/// The most items that a GPU has registers for.
const USUAL_ITEMS: u32 = 256;

/// The most sums that an item keeps for matrix units, which need them in registers.
pub(super) const MOST_SUMS: u32 = 128;

/// With this many elements in one tile, registers leave no room for a second group on a compute unit.
const LONE_GROUP_ELEMENTS: u32 = 32 << 10;

/// The rows that a team multiplies at once.
pub(super) const TEAM_ROWS: u32 = 64;

/// One way to lower a kernel.
#[derive(Clone)]
pub(super) struct Plan {
    pub layout: Layout,
    /// What the target offers, as far as the kernel can use it.
    pub offered: Option<Matrices>,
    /// The units that the layout suits.
    pub units: Option<Matrices>,
    /// How subgroups share its products, if it uses cooperative matrices.
    pub cooperation: Option<Cooperation>,
    /// How many copies of a loop's factors local memory holds. With 0, no factor is staged at all.
    pub stages: u32,
    /// The plan is given up if it takes more bytes than this.
    pub local_memory: u64,
}

/// How a product is done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    /// By its formula, with slabs of the factors passing through scratch memory.
    Portable,
    /// By its formula, on staged factors.
    Staged,
    /// By matrix units, on staged factors.
    Units(Factors),
    /// By cooperative matrices, with slabs of the factors passing through scratch memory.
    Cooperative(Factors),
}

impl Plan {
    /// The best first. The last is the portable one.
    pub fn candidates(kernel: &Kernel, survey: &Survey, options: &TileOptions<'_>) -> Result<Vec<Self>, LimitError> {
        // A product's code grows with an item's slots, and gangs lose nothing by being many.
        let has_ganged_products = options.target.tuning.gangs && !survey.products.is_empty();
        let most_items =
            options.most_items.min(if has_ganged_products { TileOptions::MOST_ITEMS } else { USUAL_ITEMS });
        let portable = Self {
            layout: Layout::portable(survey, most_items, &options.target.tuning),
            // Groups that signal to each other must be able to stop at any turn of a loop, which `prepare` sees to.
            offered: options.target.matrices.filter(|_| !kernel.has_atomic_arguments()),
            units: None,
            cooperation: None,
            stages: 0,
            local_memory: options.local_memory,
        };
        let items = u64::from(portable.layout.items());
        for &(shape, span) in &survey.held {
            let room = u64::from(portable.layout.slots(shape)) * items;
            LimitError::if_over(
                Resource::TileElements,
                room,
                u64::from(MOST_SLOTS) * items.min(USUAL_ITEMS.into()),
                kernel,
                span,
            )?;
        }
        if let Some(units) = options.target.cooperative.filter(|_| !kernel.has_atomic_arguments())
            && let Some((cooperation, layout)) = Cooperation::of(survey, units, most_items)
        {
            return Ok(vec![Self { layout, cooperation: Some(cooperation), ..portable.clone() }, portable]);
        }
        let factor_elements =
            survey.products.iter().map(|it| u64::from(it.depth) * u64::from(it.shape[0].max(it.shape[1])));
        let may_stage = factor_elements.max().is_some_and(|most| most <= options.local_memory);
        let Some(offered) = portable.offered.filter(|_| may_stage) else { return Ok(vec![portable]) };

        let mut best = portable.clone();
        if let Some((units, layout)) = matrix_layout(survey, offered).filter(|(_, it)| it.items() <= most_items) {
            best.units = Some(units);
            best.layout = layout;
        }
        let is_alone = best.layout.most_slots(survey) * best.layout.items() >= LONE_GROUP_ELEMENTS;
        // A second group hides more waits than a further stage does. Each also costs the device a little memory.
        let half = (options.local_memory / 2).saturating_sub(1024);
        let [shared, alone] = stage_counts(best.units, survey, options.local_memory);
        let shared = shared.rev().filter(|_| !is_alone).map(|stages| (stages, half));
        let alone = alone.rev().map(|stages| (stages, options.local_memory));
        let staged = shared.chain(alone).map(|(stages, local_memory)| Self { stages, local_memory, ..best.clone() });
        Ok(staged.chain([portable]).collect())
    }

    pub fn method(&self, product: Product) -> Method {
        let has_words = product.element.is_some_and(|element| element.size() == 4);
        match format_for_units(product) {
            _ if let Some(format) = self.cooperation.and_then(|it| it.format(product)) => Method::Cooperative(format),
            _ if self.stages == 0 => Method::Portable,
            Some(format) if self.units.is_some() => Method::Units(format),
            _ if has_words && is_regular(product, 4) && !product.is_shallow() => Method::Staged,
            _ => Method::Portable,
        }
    }
}

/// How many stages are worth having in a group that shares its compute unit, and in one that has it alone.
fn stage_counts(units: Option<Matrices>, survey: &Survey, local_memory: u64) -> [RangeInclusive<u32>; 2] {
    match units {
        // The items' own work on the rows outlasts a load, and further groups keep the units busy meanwhile.
        Some(Matrices::Teams) if survey.prefers_whole_rows => [2..=2, 1..=4],
        // A turn is over sooner than a load is, and holds on to two stages.
        Some(Matrices::Teams) => {
            // Each count that is too many would take a lowering to find out.
            let bytes = |it: &Product| Some(it.depth * (it.shape[0] + it.shape[1]) * it.format?.size());
            let fitting = local_memory / u64::from(survey.products.iter().filter_map(bytes).min().unwrap_or(1));
            [3..=4, 1..=fitting.clamp(4, 6) as u32]
        }
        Some(Matrices::Subgroups) | None => [2..=4, 1..=4],
    }
}

/// Whether a product is of matrices, and of whole steps of factors of this size.
fn is_regular(product: Product, size: u32) -> bool {
    !product.shape.contains(&1) && (product.depth * size).is_multiple_of(Factors::STEP_BYTES)
}

fn format_for_units(product: Product) -> Option<Factors> {
    product.format.filter(|format| is_regular(product, format.size()))
}

/// The units that suit a kernel's products, and a layout for them, unless an item would hold too much.
fn matrix_layout(survey: &Survey, offered: Matrices) -> Option<(Matrices, Layout)> {
    let shapes = || survey.products.iter().filter(|&&it| format_for_units(it).is_some()).map(|product| product.shape);
    let largest = [shapes().map(|shape| shape[0]).max()?, shapes().map(|shape| shape[1]).max()?];
    let fits = |(_, layout): &(Matrices, Layout)| {
        shapes().all(|shape| layout.slots(shape) <= MOST_SUMS) && layout.most_slots(survey) <= MOST_SLOTS
    };
    let by_teams = (offered >= Matrices::Teams && largest[0] > TEAM_ROWS / 2).then(|| {
        let teams: u32 = if largest[0] > TEAM_ROWS { 2 } else { 1 };
        (Matrices::Teams, Layout::for_matrices([(teams * TEAM_ROWS / BLOCK).ilog2(), 0]))
    });
    let by_subgroups = (Matrices::Subgroups, Layout::for_matrices(subgroup_bits(largest, survey.prefers_whole_rows)));
    by_teams.into_iter().chain([by_subgroups]).find(fits)
}

/// How often to halve each axis of the sums among subgroups. A square share loads the fewest fragments for its work.
fn subgroup_bits(mut share: [u32; 2], prefers_whole_rows: bool) -> [u32; 2] {
    // Such a kernel keeps a second tile of about that size.
    let most = if prefers_whole_rows { 2048 } else { 4096 };
    let mut bits = [0, 0];
    for most in [512, 512, most] {
        let axis = usize::from(share[0] <= BLOCK || !prefers_whole_rows && share[0] < share[1]);
        if u64::from(share[0]) * u64::from(share[1]) > most && share[axis] > BLOCK {
            bits[axis] += 1;
            share[axis] = share[axis].div_ceil(2);
        }
    }
    bits
}
