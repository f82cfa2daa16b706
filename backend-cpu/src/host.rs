//! What the operating system says about this machine. Only Linux tells its memory and its processor's name.

use std::fs;
use std::sync::LazyLock;

use falx_core::Vendor;

/// The threads that this process can run at once.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// The processor's name and maker.
pub(crate) fn processor() -> (String, Vendor) {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = field(&cpuinfo, "model name").map_or_else(|| format!("{} CPU", std::env::consts::ARCH), str::to_owned);
    let vendor = match field(&cpuinfo, "vendor_id") {
        Some("GenuineIntel") => Vendor::Intel,
        Some("AuthenticAMD") => Vendor::Amd,
        _ if cfg!(all(target_vendor = "apple", target_arch = "aarch64")) => Vendor::Apple,
        _ => Vendor::Other(0),
    };
    (name, vendor)
}

/// The bytes of memory that this process may use: the machine's, or its container's if that is less.
pub(crate) fn memory() -> Option<u64> {
    static MEMORY: LazyLock<Option<u64>> = LazyLock::new(|| {
        let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
        let limits = limits.into_iter().filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok());
        limits.chain([meminfo("MemTotal")?]).min()
    });
    *MEMORY
}

/// The bytes of [`memory`] that nothing uses.
pub(crate) fn available_memory() -> Option<u64> {
    Some(meminfo("MemAvailable")?.min(memory()?))
}

fn meminfo(name: &str) -> Option<u64> {
    let meminfo = fs::read_to_string("/proc/meminfo").ok()?;
    Some(field(&meminfo, name)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}

/// The value on the first `name: value` line.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(key, _)| key.trim() == name)
        .map(|(_, value)| value.trim())
}
