//! The loader, and the one instance that a process needs.

use std::sync::OnceLock;

use ash::vk;
use falx_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::error::failed;

/// The files that may be the loader, in order. The first is left to the system's library search.
const LOADERS: &[&str] = cfg_select! {
    windows => &["vulkan-1.dll"],
    // That search covers neither where the Vulkan SDK installs it nor where Homebrew does.
    target_vendor = "apple" => &[
        "libvulkan.1.dylib",
        "/usr/local/lib/libvulkan.1.dylib",
        "/opt/homebrew/lib/libvulkan.1.dylib",
    ],
    target_os = "android" => &["libvulkan.so"],
    _ => &["libvulkan.so.1"],
};

/// Held while a device is created or destroyed. Vulkan allows those at once, but the loader keeps its list of devices
/// without a lock.
pub(crate) static DEVICE_LIST: Mutex<()> = Mutex::new(());

/// It is never destroyed: drivers do not reliably survive being unloaded.
pub(crate) struct Instance {
    pub(crate) raw: ash::Instance,
    version: u32,
    file: String,
    pub(crate) loader: ash::Entry,
}

impl Instance {
    pub(crate) fn shared() -> Result<&'static Self> {
        static SHARED: OnceLock<Result<Instance>> = OnceLock::new();
        SHARED.get_or_init(|| Self::new(LOADERS)).as_ref().map_err(Error::clone)
    }

    fn new(files: &[&str]) -> Result<Self> {
        let (file, loader) = open_first(files)?;
        // SAFETY: the query has no precondition.
        let version = unsafe { loader.try_enumerate_instance_version() }.ok().flatten().unwrap_or(vk::API_VERSION_1_0);
        if version < vk::API_VERSION_1_2 {
            let version = show_version(version);
            return Err(unavailable(format!("the Vulkan loader is version {version}, but falx needs 1.2; update it")));
        }

        // SAFETY: the query has no precondition.
        let extensions = unsafe { loader.enumerate_instance_extension_properties(None) };
        // The loader hides drivers that are layered on another API, such as MoltenVK, unless they are asked for.
        let portability = ash::khr::portability_enumeration::NAME;
        let application = vk::ApplicationInfo::default().engine_name(c"falx").api_version(vk::API_VERSION_1_2);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        let names = [portability.as_ptr()];
        if extensions.unwrap_or_default().iter().any(|known| known.extension_name_as_c_str() == Ok(portability)) {
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR).enabled_extension_names(&names);
        }
        // SAFETY: `info` is complete, and names only an extension that is there.
        let raw = unsafe { loader.create_instance(&info, None) }.map_err(|code| failed("vkCreateInstance", code))?;
        Ok(Self { raw, version, file: file.to_owned(), loader })
    }

    pub(crate) fn physical_devices(&self) -> Result<Vec<vk::PhysicalDevice>> {
        // SAFETY: the instance is alive.
        unsafe { self.raw.enumerate_physical_devices() }.map_err(|code| failed("vkEnumeratePhysicalDevices", code))
    }

    pub(crate) fn describe(&self) -> String {
        let rule = if self.file.starts_with('/') { "in its usual folder" } else { "by the system's library search" };
        format!("{}, version {}, found {rule}", self.file, show_version(self.version))
    }
}

fn open_first<'a>(files: &[&'a str]) -> Result<(&'a str, ash::Entry)> {
    let mut failures = Vec::new();
    for file in files {
        // SAFETY: a library of this name is the Vulkan loader, which is fit to load into any process.
        match unsafe { ash::Entry::load_from(file) } {
            Ok(loader) => return Ok((file, loader)),
            Err(error) => failures.push(format!("`{file}` ({error})")),
        }
    }
    Err(unavailable(format!(
        "cannot load the Vulkan loader {}; install your GPU's driver, or the package `libvulkan1` or `vulkan-loader`",
        failures.join(" or ")
    )))
}

fn unavailable(message: String) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

pub(crate) fn show_version(version: u32) -> String {
    let parts = [vk::api_version_major, vk::api_version_minor, vk::api_version_patch];
    parts.map(|part| part(version).to_string()).join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_loader_is_an_error_that_says_what_to_install() {
        let error = Instance::new(&["libfalx-no-such-loader.so", "/no/such/loader"]).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        let words = ["`libfalx-no-such-loader.so`", "`/no/such/loader`", "libvulkan1"];
        assert!(words.iter().all(|word| error.message().contains(word)), "{error}");
    }

    #[test]
    #[ignore = "needs a Vulkan driver"]
    fn a_loader_that_the_first_search_misses_is_found_by_a_later_one() {
        let files = [&["libfalx-no-such-loader.so"], LOADERS].concat();
        assert_eq!(open_first(&files).unwrap().0, Instance::shared().unwrap().file);
    }
}
