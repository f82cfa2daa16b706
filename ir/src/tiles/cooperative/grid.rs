//! How subgroups share the sums of cooperative products, and items the kernel's tiles.

use crate::tiles::layout::Layout;
use crate::tiles::plan::{MOST_SLOTS, MOST_SUMS};
use crate::tiles::product::RUN;
use crate::tiles::survey::{Product, Survey};
use crate::{Cooperative, Factors};

/// Until a group has this many items, it takes more as long as each has over so many sums.
const ENOUGH_ITEMS: u32 = 128;
const FEW_SUMS: u32 = 16;

/// The same for a larger group. More sums leave few registers for the factors that are on their way.
const COMFORTABLE_SUMS: u32 = 64;

/// The subgroups of a kernel that has cooperative products.
#[derive(Clone, Copy)]
pub(in crate::tiles) struct Cooperation {
    pub units: Cooperative,
    /// How many lie along each axis. They take the blocks of a sum in turn.
    pub grid: [u32; 2],
}

impl Cooperation {
    /// There is none if no product suits the units, or if an item would hold too much.
    pub fn of(survey: &Survey, units: Cooperative, most_items: u32) -> Option<(Self, Layout)> {
        let mut this = Self { units, grid: [1, 1] };
        let suited = survey.products.iter().filter(|&&product| this.format(product).is_some());
        let shapes: Vec<_> = suited.map(|product| product.shape).collect();
        let largest = [shapes.iter().map(|shape| shape[0]).max()?, shapes.iter().map(|shape| shape[1]).max()?];
        while let Some(axis) = this.axis_to_halve(largest).filter(|_| 2 * this.items() <= most_items) {
            this.grid[axis] *= 2;
        }
        let layout = this.layout(survey);
        let fits = this.items() <= most_items
            && shapes.iter().all(|&shape| this.sums_per_item(shape) <= MOST_SUMS)
            && layout.most_slots(survey) <= MOST_SLOTS;
        fits.then_some((this, layout))
    }

    /// The format of a product that the units can do.
    pub fn format(self, product: Product) -> Option<Factors> {
        let has_whole_steps = |&format: &_| self.units.depth(format).is_some_and(|it| product.depth.is_multiple_of(it));
        product.format.filter(has_whole_steps).filter(|_| !product.shape.contains(&1))
    }

    /// The rows, and the columns, from one of a subgroup's blocks to its next.
    pub fn spacing(self) -> [u32; 2] {
        [0, 1].map(|axis| self.grid[axis] * self.units.block[axis])
    }

    /// How many blocks of a sum a subgroup has along each axis.
    pub fn counts(self, shape: [u32; 2]) -> [u32; 2] {
        [0, 1].map(|axis| shape[axis].div_ceil(self.spacing()[axis]))
    }

    fn items(self) -> u32 {
        self.grid[0] * self.grid[1] * self.units.lanes
    }

    fn share(self, shape: [u32; 2]) -> [u32; 2] {
        [0, 1].map(|axis| self.counts(shape)[axis] * self.units.block[axis])
    }

    fn sums_per_item(self, shape: [u32; 2]) -> u32 {
        let [rows, columns] = self.share(shape);
        rows.saturating_mul(columns) / self.units.lanes
    }

    /// That along which more subgroups should lie, if any should. A square share loads the least for its work.
    fn axis_to_halve(self, shape: [u32; 2]) -> Option<usize> {
        let most = if self.items() < ENOUGH_ITEMS { FEW_SUMS } else { COMFORTABLE_SUMS };
        let axes = (0..2).filter(|&axis| self.counts(shape)[axis] > 1 && self.sums_per_item(shape) > most);
        axes.max_by_key(|&axis| self.share(shape)[axis])
    }

    /// Each item has runs of a row, which are whole words of any factor. Sums come to it through memory, so its slots need
    /// not be among its subgroup's blocks.
    fn layout(self, survey: &Survey) -> Layout {
        let bits = self.items().ilog2();
        let across = if survey.prefers_whole_rows {
            let rows = survey.products.iter().map(|product| product.shape[0]).min().unwrap_or(1);
            bits.saturating_sub(rows.ilog2())
        } else {
            bits.min((self.spacing()[1] / RUN).ilog2())
        };
        Layout::grid([bits - across, across], [0, RUN.ilog2()])
    }
}
