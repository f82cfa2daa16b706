//! A file of OpenCL C goes through the public API and a real driver.

use falx::native::Code;
use falx::prelude::*;

#[test]
#[ignore = "needs an OpenCL device: see .ci/checks/opencl.sh"]
fn a_file_finds_its_header_and_sees_it_change() -> falx::Result<()> {
    let queue = Device::select("opencl")?.queue()?;
    let folder = tempfile::Builder::new().prefix("größe und mehr").tempdir().unwrap();
    let file = folder.path().join("scale.cl");
    let text =
        "#include \"factor.h\"\nkernel void scale(global int* x, int add) { x[get_global_id(0)] *= FACTOR + add; }";
    std::fs::write(&file, text).unwrap();

    for (factor, expected) in [(2, [3, 6, 9, 4]), (9, [10, 20, 30, 4])] {
        std::fs::write(folder.path().join("factor.h"), format!("#define FACTOR {factor}\n")).unwrap();
        let scale = Code::new().file(&file)?.load(&queue)?.kernel::<(&mut [i32], i32)>("scale")?;
        let mut x = queue.upload(&[1, 2, 3, 4])?;
        // SAFETY: each of the three items touches its own element.
        unsafe { scale.launch(NdRange::covering([3], [1]), (&mut x, 1)) }.run()?;
        assert_eq!(x.to_vec()?, expected);
    }
    Ok(())
}
