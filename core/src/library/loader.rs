//! Opens the loader behind which an interface's drivers lie, and says which file that was.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::backend::Finding;
use crate::{Error, ErrorKind, Result};

/// Where a loader is sought, and what messages say of it.
pub struct Search {
    /// The interface, such as `OpenCL`.
    pub interface: &'static str,
    /// The name by which the system finds the loader.
    pub file: &'static str,
    /// The environment variable that names a loader to use in its place.
    pub variable: &'static str,
    /// What to do when there is none.
    pub cure: &'static str,
}

/// A loader, which stays open for the life of the process.
pub struct Loader<F> {
    /// Its entry points.
    pub functions: F,
    /// Which file it is, and why that one.
    origin: String,
}

impl Search {
    /// Has `load` open the file, and `bind` look into it.
    ///
    /// `bind` gives the entry points with the address of any one, or else the end of a sentence on what is wrong.
    pub fn open<L: 'static, E: std::error::Error, F>(
        &self,
        load: impl FnOnce(&OsStr) -> Result<L, E>,
        bind: impl FnOnce(&'static L) -> Result<(F, usize), String>,
    ) -> Result<Loader<F>> {
        let Self { interface, file, variable, cure } = self;
        let (file, rule) = match std::env::var_os(variable).filter(|file| !file.is_empty()) {
            Some(file) => (PathBuf::from(file), format!("named by {variable}")),
            None => (file.into(), "on the system's library path".to_owned()),
        };
        let origin = |path: &Path| format!("{} ({rule})", path.display());
        // The system's own words are in the error's source.
        let unopened = |error: E| format!("cannot be opened: {}", error.source().unwrap_or(&error));
        match load(file.as_os_str()).map_err(unopened).and_then(|library| bind(Box::leak(Box::new(library)))) {
            Ok((functions, address)) => Ok(Loader { functions, origin: origin(&path_of(address).unwrap_or(file)) }),
            Err(problem) => {
                let message = format!("the {interface} loader {} {problem}; {cure}", origin(&file));
                Err(Error::new(ErrorKind::Unavailable, message))
            }
        }
    }

    /// A finding for the loader, and one for each driver that `describe` finds behind it. `noun` is what the
    /// interface calls a driver.
    pub fn findings<F>(
        &self,
        loader: Result<&'static Loader<F>>,
        noun: &str,
        describe: impl FnOnce(&'static F) -> Result<Vec<Result<String>>>,
    ) -> Vec<Finding> {
        let finding = |noun: &str, outcome| Finding::new(format!("{} {noun}", self.interface), outcome);
        let mut findings = vec![finding("loader", loader.clone().map(|loader| loader.origin.clone()))];
        if let Ok(loader) = loader {
            let drivers = describe(&loader.functions).unwrap_or_else(|error| vec![Err(error)]);
            findings.extend(drivers.into_iter().map(|driver| finding(noun, driver)));
        }
        findings
    }
}

/// The file of the loaded library that holds the address of a function, with links followed. Only Unix systems tell.
fn path_of(function: usize) -> Option<PathBuf> {
    #[cfg(unix)]
    {
        use std::ffi::CStr;
        use std::os::unix::ffi::OsStrExt;

        // SAFETY: zeros are a valid `Dl_info`. `dladdr` only looks the address up, and gives a name that ends in a zero.
        let name = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let found =
                libc::dladdr(std::ptr::without_provenance(function), &raw mut info) != 0 && !info.dli_fname.is_null();
            found.then(|| CStr::from_ptr(info.dli_fname))?
        };
        std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
    }
    #[cfg(not(unix))]
    {
        let _ = function;
        None
    }
}
