// Sets a run of words to one value.

struct Params {
    first: u32,
    count: u32,
    word: u32,
}

@group(0) @binding(0) var<storage, read_write> destination: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var index = id.x; index < params.count; index += groups.x * 64u) {
        destination[params.first + index] = params.word;
    }
}
