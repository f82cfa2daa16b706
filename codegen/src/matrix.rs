//! The PTX of the operations of matrix units, which CUDA C++ holds as inline assembly.

use std::fmt::Write;
use std::ops::Range;

use falx_ir::{Factors, Kernel, LocalFactor, Matrices, Matrix, MatrixOp, Op, Target, TeamProduct};

/// The first compute capability with `mma.sync` on `bf16`, `ldmatrix` and `cp.async` together.
const AMPERE: u32 = 80;

/// The only one with `wgmma`.
const HOPPER: u32 = 90;

/// The size and the alignment of a tensor map. A kernel takes one for each of its [maps](Kernel::array_maps), after its
/// other parameters.
pub(crate) const MAP_BYTES: usize = 128;
pub(crate) const MAP_ALIGNMENT: usize = 64;

/// Gives a target the matrix units and the operations on halves of an NVIDIA GPU with this compute capability, such as 90.
pub fn equip(target: &mut Target, capability: u32) {
    target.bfloat_conversions = capability >= AMPERE;
    target.packed_halves = capability >= AMPERE;
    target.matrices = match capability {
        HOPPER => Some(Matrices::Teams),
        AMPERE.. => Some(Matrices::Subgroups),
        _ => None,
    };
}

/// Whether a kernel must be compiled for one architecture alone, as `sm_90a` names.
pub fn is_architecture_specific(kernel: &Kernel) -> bool {
    kernel.contains(|op| matches!(op, Op::Matrix(matrix) if matrix.op.needs_teams()))
}

/// Instructions whose operands are `%0`, `%1` and so on: the results, then the other arguments, then the addresses of
/// the places, and then that of any map.
pub(crate) struct Assembly {
    pub text: String,
    /// Whether each result's register starts out as the argument at its position.
    pub in_place: bool,
}

impl Assembly {
    pub fn of(matrix: &Matrix) -> Self {
        let text = match matrix.op {
            MatrixOp::Cooperative(op) => unreachable!("{op:?} is not offered"),
            MatrixOp::Copy if matrix.args.is_empty() => "cp.async.cg.shared.global.L2::128B [%0], [%1], 16;".to_owned(),
            MatrixOp::Copy => "cp.async.cg.shared.global.L2::128B [%1], [%2], 16, %0;".to_owned(),
            MatrixOp::CommitCopies => "cp.async.commit_group;".to_owned(),
            MatrixOp::AwaitCopies(pending) => format!("cp.async.wait_group {pending};"),
            MatrixOp::Exchange(bits) => format!("shfl.sync.bfly.b32 %0, %1, {bits}, 31, 0xffffffff;"),
            MatrixOp::Broadcast => "shfl.sync.idx.b32 %0, %1, 0, 31, 0xffffffff;".to_owned(),
            MatrixOp::Pack(format) => format!("cvt.rn.{}x2.f32 %0, %2, %1;", type_name(format)),
            MatrixOp::LoadFragments { transposed } => {
                let transposed = if transposed { ".trans" } else { "" };
                format!("ldmatrix.sync.aligned.m8n8.x4{transposed}.shared.b16 {}, [%4];", vector(0..4))
            }
            MatrixOp::Multiply(format) => {
                let [sums, left, right] = [0..4, 4..8, 8..10].map(vector);
                let types = format!("{0}.{1}.{1}.{0}", sum_name(format), type_name(format));
                format!("mma.sync.aligned.m16n8k{}.row.col.{types} {sums}, {left}, {right}, {sums};", depth(format))
            }
            MatrixOp::PublishToTeams => "fence.proxy.async.shared::cta;".to_owned(),
            MatrixOp::StartTeamProduct(product) => team_product(product, matrix.args.len()),
            MatrixOp::AwaitTeamProducts(pending) => format!("wgmma.wait_group.sync.aligned {pending};"),
            MatrixOp::ResetSignal => "mbarrier.init.shared::cta.b64 [%0], 1;".to_owned(),
            MatrixOp::ExpectBytes(bytes) => {
                once(&format!("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], {bytes}"))
            }
            MatrixOp::LoadBox(_) => once(
                "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%3], [%5, {%0, %1, %2}], [%4]",
            ),
            MatrixOp::AwaitSignal => {
                let attempt = "mbarrier.try_wait.parity.shared::cta.b64 $ended, [%1], %0";
                format!("{{ .reg .pred $ended; $again: {attempt}; @!$ended bra $again; }}")
            }
            MatrixOp::StoreBox(_) => {
                once("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%4, {%0, %1, %2}], [%3]")
            }
            MatrixOp::AwaitStoredBoxes => "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;".to_owned(),
        };
        let in_place =
            matches!(matrix.op, MatrixOp::Multiply(_) | MatrixOp::StartTeamProduct(_) | MatrixOp::AwaitTeamProducts(_));
        Self { text, in_place }
    }
}

/// Has one lane run an instruction. With a branch in place of the election, the assembler would take the whole loop around
/// it to diverge, and keep nothing in its uniform registers.
fn once(instruction: &str) -> String {
    format!("{{ .reg .pred $elected; elect.sync _|$elected, 0xffffffff; @$elected {instruction}; }}")
}

/// It is one piece of text, so that no compiler can put anything that touches the sums between the fence and the steps.
fn team_product(product: TeamProduct, args: usize) -> String {
    let TeamProduct { format, columns, steps, left, right } = product;
    let sums = columns as usize / 2;
    let mut text = "{ .reg .b32 $left, $right, $low; .reg .b64 $a, $b;".to_owned();
    let starts = left.map(|_| "$left").into_iter().chain(["$right"]);
    for (name, address) in starts.zip(args..) {
        let _ = write!(text, " bfe.u32 {name}, %{address}, 4, 14;");
    }
    let transposes = left.iter().chain([&right]).map(|factor| format!(", {}", u8::from(factor.transposed)));
    let options = match format {
        Factors::F16 | Factors::Bf16 => format!("1, 1, 1{}", transposes.collect::<String>()),
        Factors::Tf32 => "1, 1, 1".to_owned(),
        Factors::I8 => "1".to_owned(),
    };
    let shape = format!("m64n{columns}k{}.{}.{2}.{2}", depth(format), sum_name(format), type_name(format));

    text += " wgmma.fence.sync.aligned;";
    for step in 0..steps {
        let fragments = sums + 4 * step as usize;
        let a = left.map_or_else(|| vector(fragments..fragments + 4), |_| "$a".to_owned());
        text.extend(left.map(|left| describe("$a", "$left", left, step)));
        text += &describe("$b", "$right", right, step);
        let _ = write!(text, " wgmma.mma_async.sync.aligned.{shape} {}, {a}, $b, {options};", vector(0..sums));
    }
    text + " wgmma.commit_group.sync.aligned; }"
}

/// Sets a register to the descriptor of one step of a factor, given the register of the factor's address.
fn describe(descriptor: &str, address: &str, factor: LocalFactor, step: u32) -> String {
    let panels = factor.panels;
    let to_next_panel = if factor.transposed { panels.offset(0, panels.width) } else { 16 };
    let to_next_eight_lines = panels.offset(8, 0);
    let swizzle = 8 - panels.width.ilog2();
    // Addresses and distances count 16 bytes.
    let low = (factor.step_offset(step) / 16) | ((to_next_panel / 16) << 16);
    let high = (to_next_eight_lines / 16) | (swizzle << 30);
    format!(" add.u32 $low, {address}, {low:#x}; mov.b64 {descriptor}, {{$low, {high:#x}}};")
}

fn vector(operands: Range<usize>) -> String {
    format!("{{{}}}", operands.map(|n| format!("%{n}")).collect::<Vec<_>>().join(", "))
}

fn depth(format: Factors) -> u32 {
    Factors::STEP_BYTES / format.size()
}

fn type_name(format: Factors) -> &'static str {
    match format {
        Factors::F16 => "f16",
        Factors::Bf16 => "bf16",
        Factors::Tf32 => "tf32",
        Factors::I8 => "s8",
    }
}

fn sum_name(format: Factors) -> &'static str {
    if format.sum().is_float() { "f32" } else { "s32" }
}
