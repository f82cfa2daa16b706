// Copies bytes at any alignment. An item owns a word of the destination, and keeps the bytes of it that lie outside.

struct Params {
    source_offset: u32,
    destination_offset: u32,
    len: u32,
}

@group(0) @binding(0) var<storage, read_write> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> destination: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let start = params.destination_offset;
    let last = (start + params.len - 1u) / 4u;
    for (var index = start / 4u + id.x; index <= last; index += groups.x * 64u) {
        var word = destination[index];
        for (var byte = 0u; byte < 4u; byte++) {
            // Before the start, this wraps to more than any length.
            let position = index * 4u + byte - start;
            if position < params.len {
                let at = params.source_offset + position;
                word = insertBits(word, source[at / 4u] >> (at % 4u * 8u), byte * 8u, 8u);
            }
        }
        destination[index] = word;
    }
}
