//! CUDA graphs, built node by node as one chain.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use falx_core::Result;
use falx_core::backend::{self, Dispatch, Op, Region, downcast};

use crate::driver::{Handle, Primary, call, fetch, sys};
use crate::function::{Arguments, Function, Start};
use crate::memory::address;
use crate::toolkit::Version;

/// The first driver whose graphs can let a kernel start early.
const EDGE_DATA: Version = Version { major: 12, minor: 3 };

pub(crate) struct Graph {
    primary: Arc<Primary>,
    pub executable: Handle<sys::CUgraphExec>,
}

impl backend::Graph for Graph {}

impl Graph {
    /// # Safety
    ///
    /// Each op is valid on a stream of this context, and its objects outlive the graph.
    pub unsafe fn build(primary: &Arc<Primary>, ops: &[Op<'_>]) -> Result<Self> {
        let _current = primary.enter();
        // SAFETY: the flags must be zero.
        let draft = Draft { primary, graph: unsafe { fetch!(cuGraphCreate(0)) }? };
        let mut previous = None;
        for op in ops {
            let (node, start) = match *op {
                Op::Launch(ref dispatch) => draft.launch(dispatch)?,
                Op::Copy { from, to } => (draft.copy(from, to)?, Start::InTurn),
                Op::Fill { to, word } => (draft.fill(to, word)?, Start::InTurn),
            };
            let is_plain_kernel = matches!(op, Op::Launch(_)) && start != Start::Together;
            if let Some((before, was_plain_kernel)) = previous.replace((node, is_plain_kernel)) {
                draft.connect(before, node, was_plain_kernel && start == Start::Early)?;
            }
        }
        // SAFETY: the graph is complete, and the executable does not refer to it.
        let executable = unsafe { fetch!(cuGraphInstantiateWithFlags(draft.graph, 0)) }?;
        Ok(Self { primary: primary.clone(), executable: Handle(executable) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let _current = self.primary.enter();
        // SAFETY: this owns it.
        let _ = unsafe { sys::cuGraphExecDestroy(self.executable.0) };
    }
}

/// A graph that is being built, while its context is current.
struct Draft<'a> {
    primary: &'a Primary,
    graph: sys::CUgraph,
}

impl Draft<'_> {
    fn launch(&self, dispatch: &Dispatch<'_>) -> Result<(sys::CUgraphNode, Start)> {
        let (function, mut arguments) = (downcast::<Function>(dispatch.program), Arguments::default());
        let (start, shared_bytes) = function.configure(dispatch)?;
        let parameters = sys::CUDA_KERNEL_NODE_PARAMS {
            func: function.handle.0,
            gridDimX: dispatch.groups[0],
            gridDimY: dispatch.groups[1],
            gridDimZ: dispatch.groups[2],
            blockDimX: dispatch.group_size[0],
            blockDimY: dispatch.group_size[1],
            blockDimZ: dispatch.group_size[2],
            sharedMemBytes: shared_bytes,
            kernelParams: arguments.point_at(function, dispatch),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        // SAFETY: the arguments match the function, and the driver copies them before it returns.
        let node = unsafe { fetch!(cuGraphAddKernelNode_v2(self.graph, null(), 0, &parameters)) }?;
        if start == Start::Together {
            // SAFETY: zero is a valid value of the union, and the node is a kernel's.
            unsafe {
                let mut value: sys::CUlaunchAttributeValue = std::mem::zeroed();
                value.cooperative = 1;
                call!(cuGraphKernelNodeSetAttribute(
                    node,
                    sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                    &value
                ))?;
            }
        }
        Ok((node, start))
    }

    fn copy(&self, from: Region<'_>, to: Region<'_>) -> Result<sys::CUgraphNode> {
        let parameters = sys::CUDA_MEMCPY3D {
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcHost: null(),
            srcDevice: address(&from),
            srcArray: null_mut(),
            reserved0: null_mut(),
            srcPitch: 0,
            srcHeight: 0,
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstHost: null_mut(),
            dstDevice: address(&to),
            dstArray: null_mut(),
            reserved1: null_mut(),
            dstPitch: 0,
            dstHeight: 0,
            WidthInBytes: from.len as usize,
            Height: 1,
            Depth: 1,
        };
        // SAFETY: the parameters outlive the call.
        unsafe { fetch!(cuGraphAddMemcpyNode(self.graph, null(), 0, &parameters, self.primary.context.0)) }
    }

    fn fill(&self, to: Region<'_>, value: u32) -> Result<sys::CUgraphNode> {
        let (dst, width) = (address(&to), (to.len / 4) as usize);
        let parameters = sys::CUDA_MEMSET_NODE_PARAMS { dst, pitch: 0, value, elementSize: 4, width, height: 1 };
        // SAFETY: the parameters outlive the call.
        unsafe { fetch!(cuGraphAddMemsetNode(self.graph, null(), 0, &parameters, self.primary.context.0)) }
    }

    fn connect(&self, from: sys::CUgraphNode, to: sys::CUgraphNode, early: bool) -> Result<()> {
        if !early || self.primary.gpu.driver < EDGE_DATA {
            // SAFETY: both nodes are this graph's.
            return unsafe { call!(cuGraphAddDependencies(self.graph, &from, &to, 1)) };
        }
        let edge = sys::CUgraphEdgeData {
            from_port: sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
            to_port: 0,
            type_: sys::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
            reserved: [0; 5],
        };
        // SAFETY: both nodes are this graph's, and the driver has the function.
        unsafe { call!(cuGraphAddDependencies_v2(self.graph, &from, &to, &edge, 1)) }
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        // SAFETY: this owns it.
        let _ = unsafe { sys::cuGraphDestroy(self.graph) };
    }
}
