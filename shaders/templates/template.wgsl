// A port. In a ComputePipeline it finds the ComputeBuffer named Values.
@group(0) @binding(0) var<storage, read_write> values: array<f32>;

// Parameters. They appear in the inspector, and a pipeline fills in `time`.
struct Parameters {
	time: f32,
	offset: f32,
}
@group(0) @binding(1) var<uniform> parameters: Parameters;

// Runs once for each element of `values`. A workgroup size that is a multiple of 64 suits every GPU.
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
	values[id.x] = f32(id.x) + parameters.offset + sin(parameters.time);
}
