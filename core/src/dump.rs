//! `FALX_DUMP`: writes each stage of a kernel's compilation to a folder, for people to read.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::hash::hash;

/// The files of one compiled kernel, which share a name.
///
/// ```
/// # let (name, source) = ("saxpy", "kernel void saxpy() {}");
/// if let Some(dump) = falx_core::dump::Dump::new(name, source) {
///     dump.write("cl", source);
/// }
/// ```
#[derive(Debug)]
pub struct Dump {
    folder: &'static Path,
    stem: String,
}

impl Dump {
    /// `None` unless `FALX_DUMP` names a folder. `identity`, such as the source, tells a kernel's instances apart.
    pub fn new(kernel: &str, identity: impl AsRef<[u8]>) -> Option<Self> {
        Self::named(kernel, identity.as_ref())
    }

    /// Not generic, so that it is compiled once and not in each back end.
    fn named(kernel: &str, identity: &[u8]) -> Option<Self> {
        static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
        let folder = FOLDER.get_or_init(|| std::env::var_os("FALX_DUMP").filter(|f| !f.is_empty()).map(PathBuf::from));
        let folder = folder.as_deref()?;
        let name: String = kernel.chars().take(60).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        Some(Self { folder, stem: format!("{name}-{:08x}", hash(identity) as u32) })
    }

    /// Writes one stage. A failure is a warning, and never fails the compilation.
    pub fn write(&self, extension: &str, contents: impl AsRef<[u8]>) {
        let path = self.folder.join(format!("{}.{extension}", self.stem));
        if let Err(error) = std::fs::create_dir_all(self.folder).and_then(|()| std::fs::write(&path, contents)) {
            tracing::warn!("FALX_DUMP: cannot write {}: {error}", path.display());
        }
    }
}
