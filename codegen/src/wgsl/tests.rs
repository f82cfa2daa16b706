use falx_ir::{Builder, Builtin, Grid, Place, Value};

use super::*;

fn start(name: &str) -> (Builder, Value) {
    let mut b = Builder::new(name, Grid::Groups([64, 1, 1]));
    let id = b.builtin(Builtin::LocalId(0));
    let id = b.cast(Scalar::U64, id);
    (b, id)
}

fn source(b: Builder, options: Options) -> String {
    emit(&b.finish(), &options).unwrap().source
}

fn saxpy() -> Builder {
    let (mut b, index) = start("saxpy");
    let x = b.argument("x", false);
    let y = b.argument("y", true);
    let a = b.param(Scalar::F32);
    let [x_i, y_i] = [x, y].map(|root| b.load(Scalar::F32, Place { root, index }));
    let product = b.mul(a, x_i);
    let sum = b.add(y_i, product);
    b.store(Place { root: y, index }, sum);
    b
}

#[test]
fn saxpy_reads_as_expected() {
    insta::assert_snapshot!("saxpy", source(saxpy(), Options { immediate_bytes: 128, ..Options::default() }));
}

#[test]
fn saxpy_without_64_bit_integers_indexes_with_one_word() {
    let mut options = Options::default();
    options.target.long_integers = false;
    insta::assert_snapshot!("saxpy_in_words", source(saxpy(), options));
}

#[test]
fn bytes_read_as_expected() {
    let (mut b, index) = start("bytes");
    let out = b.argument("größe", true);
    let table = b.table("SQUARES", &[0, 1, 4, 9, 16]);
    let square = b.load(Scalar::U8, Place { root: table, index });
    b.store(Place { root: out, index }, square);
    insta::assert_snapshot!("bytes", source(b, Options::default()));
}

#[test]
fn a_barrier_orders_storage_only_where_items_may_have_used_it() {
    let storage_barriers = |in_loop: bool, writable: bool| {
        let (mut b, index) = start("barriers");
        let root = b.argument("data", writable);
        let tile = b.local("tile", 256);
        let body = |b: &mut Builder| {
            b.push(Op::Barrier);
            let value = b.load(Scalar::U32, Place { root, index });
            b.store(Place { root: tile, index }, value);
            b.push(Op::Barrier);
        };
        if in_loop {
            b.repeat(|b, _| body(b))
        } else {
            body(&mut b)
        }
        source(b, Options::default()).matches("storageBarrier").count()
    };
    assert_eq!([storage_barriers(false, true), storage_barriers(true, true), storage_barriers(true, false)], [1, 1, 0]);
}

#[test]
fn a_buffer_that_is_never_accessed_takes_no_binding() {
    let (mut b, index) = start("second");
    let [_, root, _] = ["a", "b", "c"].map(|name| b.argument(name, true));
    b.store(Place { root, index }, index);
    assert_eq!(emit(&b.finish(), &Options::default()).unwrap().bindings, [1]);
}

#[test]
fn a_table_takes_a_binding_unless_it_is_small_or_would_be_one_too_many() {
    let buffers = |table_bytes: usize, storage_buffers| {
        let (mut b, index) = start("look_up");
        let out = b.argument("out", true);
        let table = b.table("TABLE", &vec![1; table_bytes]);
        let entry = b.load(Scalar::U32, Place { root: table, index });
        b.store(Place { root: out, index }, entry);
        emit(&b.finish(), &Options { storage_buffers, ..Options::default() }).unwrap().storage_buffers()
    };
    assert_eq!([buffers(256, 2), buffers(1024, 2), buffers(1024, 1), buffers(8192, 1)], [1, 2, 1, 2]);
}
