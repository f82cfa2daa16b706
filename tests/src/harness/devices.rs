//! Which devices a run uses.

use falx::{Device, Driver};

/// The back ends that `FALX_REQUIRE` names.
pub(super) fn required() -> Vec<String> {
    let list = std::env::var("FALX_REQUIRE").unwrap_or_default();
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
}

/// The devices that `selectors` name, where the name of a back end stands for all of its devices. With no selector it
/// is every device, and each of `required` must then have one.
pub(super) fn find(selectors: &[String], required: &[String]) -> Result<Vec<Device>, String> {
    let mut devices = Vec::new();
    if selectors.is_empty() {
        for selector in required {
            Device::select(selector).map_err(|error| format!("FALX_REQUIRE: {error}"))?;
        }
        for driver in Driver::all() {
            match driver.devices() {
                Ok(found) => devices.extend(found),
                Err(error) => eprintln!("no {} device: {error}", driver.name()),
            }
            driver.skipped().iter().for_each(|why| eprintln!("a {} device is skipped: {why}", driver.name()));
        }
    }
    for selector in selectors {
        let first = Device::select(selector).map_err(|error| error.to_string())?;
        let whole = Driver::all().into_iter().find(|driver| driver.name() == selector);
        for device in whole.and_then(|driver| driver.devices().ok()).unwrap_or(vec![first]) {
            if !devices.contains(&device) {
                devices.push(device);
            }
        }
    }
    Ok(devices)
}
