//! The step that a kernel which takes a `Group` has before it is prepared.

use std::borrow::Cow;

use falx_core::dump::Dump;
use falx_ir as ir;

use super::requirements;
use crate::{Device, Result};

/// The local memory of any GPU, for a kernel that is compiled for none in particular.
const USUAL_LOCAL_MEMORY: u64 = 16 << 10;

/// Lowers any tiles, for groups of at most the shape's size, and sets that to the size that they have.
pub(super) fn lower<'a>(
    source: &'a ir::Kernel,
    shape: &mut ir::Shape,
    device: Option<&Device>,
) -> Result<Cow<'a, ir::Kernel>> {
    // Preparing reports a kernel that is malformed.
    if !matches!(source.grid, ir::Grid::Tiles(_)) || source.verify().is_err() {
        return Ok(Cow::Borrowed(source));
    }
    Dump::new(&source.name, source.fingerprint().to_le_bytes())
        .inspect(|dump| dump.write("tiles.ir", source.to_string()));
    let any_gpu = ir::Target::new(ir::Capabilities::all());
    let mut options = match device {
        Some(device) => ir::TileOptions::new(device.target(), device.info().limits.local_memory),
        None => ir::TileOptions::new(&any_gpu, USUAL_LOCAL_MEMORY),
    };
    options.most_items = shape.group[0];
    options.aligned = shape.aligned;
    options.regular_views = shape.regular_views;
    let (kernel, items) =
        ir::lower_tiles(source, &options).map_err(|error| requirements::too_large(source, device, error))?;
    shape.group[0] = items;
    Ok(Cow::Owned(kernel))
}
