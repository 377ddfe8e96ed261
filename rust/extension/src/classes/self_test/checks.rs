//! What the self-test runs: each kind of port and transfer, and each library stage.

use compute_nodes_runtime::Lane;
use godot::classes::image::Format;
use godot::classes::{ClassDb, Image, ImageTexture, MultiMesh};
use godot::prelude::*;

use super::rig::Rig;
use crate::convert::BACKEND_CPU;

type Check = (&'static str, fn(&mut Rig));

pub const CHECKS: &[Check] = &[
    ("parameters and exact sizes", parameters),
    ("large transfers", large_transfers),
    ("fields, copies and clears", fields),
    ("history and mixed backends", history),
    ("live counts and events", events),
    ("indirect dispatches", indirect),
    ("shared memory and atomics", atomics),
    ("raw RIDs and MultiMeshes", engine_buffers),
    ("storage images and mipmaps", images),
    ("samplers", samplers),
    ("ComputeSort", sort),
    ("ComputeScan", scan),
    ("ComputeReduce", reduce),
    ("ComputeCompact", compact),
    ("ComputeGrid", grid),
    ("ComputeNoise", noise),
    ("ComputeFlowField", flow_field),
    ("ComputeIsosurface and ComputeMesh", meshes),
];

const DATA: &str = "layout(binding = 0) buffer Data { int data[]; };";

/// Below 1,000, in no order. The counts that are asked for fill no whole number of workgroups.
fn numbers(count: u32) -> PackedInt32Array {
    let number = |n: u32| ((n + 1).wrapping_mul(0x9E37_79B9) >> 12) as i32 % 1000;
    (0..count).map(number).collect()
}

fn include(name: &str) -> String {
    format!("#include \"res://addons/compute_nodes/include/{name}.glslinc\"\n")
}

fn parameters(rig: &mut Rig) {
    let data = rig.buffer("Data", numbers(1001));
    let declarations = "layout(push_constant) uniform Pushed { int pushed; };
        layout(binding = 1) uniform Block { vec3 place; };
        layout(set = 1, binding = 0) readonly buffer Stored { int stored; };
        layout(constant_id = 0) const int baked = 1;";
    let body = "data[i] = data[i] * baked + pushed + int(place.z) * stored + data.length();";
    let mut kernel = rig.kernel(&[DATA, declarations].concat(), body);
    let values = vdict! { "pushed" => 7, "place" => Vector3::new(1.0, 2.0, 3.0), "stored" => 11, "baked" => 5 };
    for (name, value) in values.iter_shared() {
        kernel.call("set_shader_parameter", &[name, value]);
    }
    rig.ask(&kernel, "dispatch", vslice![990]);
    rig.run_and_read(&[&data]);
}

fn large_transfers(rig: &mut Rig) {
    let data = rig.buffer("Data", numbers(1_000_003));
    rig.kernel(DATA, "data[i] ^= int(i);");
    rig.run_and_read(&[&data]);
}

fn fields(rig: &mut Rig) {
    let mut items = rig.output("Items", 1001);
    let declarations = "struct Item { vec3 place; int id; mat2 turn; };
        layout(binding = 0) buffer Items { Item items[]; };";
    rig.kernel(
        declarations,
        "items[i].place += vec3(i, items[i].id, 1); items[i].id += 3;",
    );
    rig.run();
    items.call("write_field", vslice!["id", numbers(500), 20]);
    rig.run();
    let mut copy = rig.output("Copy", 0);
    copy.call("copy_from", vslice![items]);
    items.call("clear", &[]);
    rig.run();
    rig.ask(&items, "read_field", vslice!["place"]);
    rig.ask(&copy, "read_bytes", vslice![480, 4800]);
}

fn history(rig: &mut Rig) {
    let mut data = rig.add("ComputeBuffer", "Data", vdict! { "history" => 1 });
    data.call("set_data", vslice![numbers(1001)]);
    let previous = "layout(binding = 1) readonly buffer Old { int data_previous[]; };";
    rig.kernel(
        &[DATA, previous].concat(),
        "data[i] = data_previous[i] + data_previous[i / 2u];",
    );
    let mut guest = rig.kernel(DATA, "data[i] %= 997;");
    guest.set("backend", &BACKEND_CPU.to_variant());
    rig.run();
    rig.run_and_read(&[&data]);
}

fn events(rig: &mut Rig) {
    let counted = || vdict! { "count" => 5000, "counted" => true };
    let mut data = rig.add("ComputeBuffer", "Data", counted());
    let heard = rig.add("ComputeBuffer", "Heard", counted());
    let declarations = format!("{}{DATA} APPEND_BUFFER(1, int, heard);", include("append"));
    rig.kernel(
        &declarations,
        "if (data[i]++ > 300) { APPEND(heard, data[i]); }",
    );
    rig.add("ComputeSort", "Sort", vdict! { "keys" => &heard });
    for count in [701, 2000] {
        data.call("append", vslice![numbers(count)]);
        rig.run_and_read(&[&data]);
        rig.ask(&heard, "drain", &[]);
    }
}

fn indirect(rig: &mut Rig) {
    let data = rig.buffer("Data", numbers(640));
    let groups = rig.output("Groups", 3);
    let declarations = "layout(binding = 0) buffer Groups { uint groups[]; };";
    let planner = rig.kernel(declarations, "groups[i] = i == 0u ? 7u : 1u;");
    let kernel = rig.kernel(
        DATA,
        "data[i] += int(gl_NumWorkGroups.x * gl_WorkGroupID.x);",
    );
    rig.ask(&planner, "dispatch", &[]);
    rig.ask(&kernel, "dispatch_indirect", vslice![groups]);
    rig.ask(&data, "read", &[]);
}

fn atomics(rig: &mut Rig) {
    rig.buffer("Data", numbers(1280));
    let totals = rig.output("Totals", 0);
    let declarations = format!(
        "#extension GL_EXT_shader_atomic_float : require\n{DATA}
        layout(binding = 1) buffer Totals {{ int most; float sum; }};
        shared int tile[64];"
    );
    let body = "tile[i % 64u] = data[i]; barrier();
        atomicMax(most, tile[63u - i % 64u] - data[i]); atomicAdd(sum, float(data[i] % 4));";
    let kernel = rig.kernel(&declarations, body);
    rig.ask(&kernel, "dispatch", vslice![1280]);
    rig.ask(&totals, "read", &[]);
}

fn engine_buffers(rig: &mut Rig) {
    let mut data = rig.buffer("Data", numbers(101));
    let seen = rig.output("Seen", 101);
    let mut multimesh = MultiMesh::new_gd();
    multimesh.set_instance_count(101);
    let instances = "struct Instance { vec4 x; vec4 y; };
        layout(binding = 1) buffer Instances { Instance instances[]; };";
    let read_only = DATA.replace("buffer", "readonly buffer");
    let mut writer = rig.kernel(
        &[&read_only, instances].concat(),
        "instances[i].y.w = float(data[i]);",
    );
    let output = "layout(binding = 0) buffer Seen { float seen[]; };";
    let mut reader = rig.kernel(&[output, instances].concat(), "seen[i] = instances[i].y.w;");
    for kernel in [&mut writer, &mut reader] {
        kernel.call("bind", vslice!["instances", multimesh]);
    }
    if rig.lane == Lane::Frame {
        writer.call("bind", vslice!["data", data.call("get_rid", &[])]);
    }
    rig.run_and_read(&[&seen]);
}

fn images(rig: &mut Rig) {
    let kinds = [("2D", 1), ("2DArray", 3), ("3D", 5)];
    let cases = [
        ("r8", 0),
        ("rgba8", 0),
        ("rgba16f", 1),
        ("r32f", 2),
        ("rgba32f", 0),
    ];
    for (format, kind) in cases {
        let (dimension, depth) = kinds[kind];
        let size = Vector3i::new(if kind == 0 { 70 } else { 13 }, 18, depth);
        let properties =
            vdict! { "type" => kind as i32, "size" => size, "mipmaps" => format == "rgba8" };
        let texture = rig.add("ComputeTexture", format, properties);
        let declarations = format!(
            "layout(local_size_x = 8, local_size_y = 8) in;
            layout(binding = 0, {format}) uniform image{dimension} picture;"
        );
        let at = if kind == 0 { "ivec2" } else { "ivec3" };
        let body = format!(
            "{at} at = {at}(gl_GlobalInvocationID);
            imageStore(picture, at, imageLoad(picture, at) / 4.0 + vec4(gl_GlobalInvocationID, 9) / 99.0);"
        );
        let mut kernel = rig.kernel(&declarations, &body);
        kernel.call("bind", vslice!["picture", texture]);
        rig.ask(&kernel, "dispatch", &[]);
        rig.ask(&kernel, "dispatch", &[]);
        rig.ask(&texture, "read", &[]);
    }
}

fn picture(format: Format, channels: u32) -> Option<Gd<Image>> {
    let numbers = numbers(16 * 16 * channels);
    let bytes: PackedByteArray = numbers.as_slice().iter().map(|n| (n / 6) as u8).collect();
    Image::create_from_data(16, 16, false, format, &bytes)
}

fn samplers(rig: &mut Rig) {
    let image = picture(Format::RGBA8, 4);
    let mut own = rig.add("ComputeTexture", "Own", vdict! {});
    own.call("write", vslice![image]);
    let colors = rig.output("Colors", 225);
    let declarations = "layout(binding = 0) buffer Colors { vec4 colors[]; };
        layout(binding = 1) uniform sampler2D own;
        layout(binding = 2) uniform sampler2D foreign;";
    let body = "ivec2 texel = ivec2(i % 15u, i / 15u);
        colors[i] = (texelFetch(own, texel, 0) + textureLod(foreign, vec2(texel + 1) / 16.0, 0.0)) / 2.0;";
    let mut kernel = rig.kernel(declarations, body);
    kernel.call(
        "bind",
        vslice!["foreign", ImageTexture::create_from_image(image.as_ref())],
    );
    rig.run_and_read(&[&colors]);
}

fn sort(rig: &mut Rig) {
    let keys = rig.buffer("Keys", numbers(20_011));
    let values = rig.buffer("Values", (0..20_011).collect::<PackedInt32Array>());
    rig.add(
        "ComputeSort",
        "Sort",
        vdict! { "keys" => &keys, "values" => &values },
    );
    rig.run_and_read(&[&keys, &values]);
}

/// Runs a stage that has an `input` and an `output`.
fn filter(rig: &mut Rig, class: &str, mut properties: VarDictionary) {
    let (input, output) = (
        rig.buffer("Input", numbers(20_011)),
        rig.output("Output", 0),
    );
    properties.set("input", &input);
    properties.set("output", &output);
    rig.add(class, "Stage", properties);
    rig.run_and_read(&[&output]);
}

fn scan(rig: &mut Rig) {
    filter(rig, "ComputeScan", vdict! {});
}

fn reduce(rig: &mut Rig) {
    filter(rig, "ComputeReduce", vdict! {});
}

fn compact(rig: &mut Rig) {
    let flags: PackedInt32Array = numbers(20_011).as_slice().iter().map(|n| n % 3).collect();
    let flags = rig.buffer("Flags", flags);
    filter(rig, "ComputeCompact", vdict! { "flags" => &flags });
}

/// Whole numbers, so that no distance is within rounding of a radius that ends in a half.
fn places(rig: &mut Rig) -> Gd<Node> {
    let numbers = numbers(3001);
    let place = |(n, x): (usize, &i32)| Vector2::new(*x as f32, (n % 331) as f32);
    let places: PackedVector2Array = numbers.as_slice().iter().enumerate().map(place).collect();
    rig.buffer("Places", places)
}

const PLACES: &str = "layout(binding = 1) readonly buffer Places { vec2 places[]; };";

fn grid(rig: &mut Rig) {
    let (places, data) = (places(rig), rig.output("Data", 3001));
    let grid = rig.add(
        "ComputeGrid",
        "Grid",
        vdict! { "agents" => &places, "radius" => 20.5 },
    );
    let declarations = [&include("grid"), DATA, PLACES].concat();
    rig.kernel(
        &declarations,
        "GRID_FOR_NEIGHBORS(places[i], n) { data[i] += int(n.index); }",
    );
    rig.run_and_read(&[&data]);
    rig.ask(
        &grid,
        "query_nearest",
        vslice![Vector2::new(500.3, 100.1), 3],
    );
}

fn noise(rig: &mut Rig) {
    // A template may have been built without it.
    if !ClassDb::singleton().class_exists("FastNoiseLite") {
        return;
    }
    for kind in 0..6 {
        let mut noise: Gd<Resource> = ClassDb::singleton().instantiate("FastNoiseLite").to();
        noise.set("noise_type", &kind.to_variant());
        let output = rig.output(&format!("Heights{kind}"), 0);
        let size = match kind % 2 {
            0 => Vector3i::new(9, 10, 11).to_variant(),
            _ => Vector2i::new(33, 30).to_variant(),
        };
        let properties =
            vdict! { "noise" => &noise, "size" => &size, "step" => 3.7, "output" => &output };
        let stage = rig.add("ComputeNoise", &format!("Noise{kind}"), properties);
        rig.ask(&stage, "run", &[]);
        rig.ask(&output, "read", &[]);
    }
}

fn flow_field(rig: &mut Rig) {
    let (_, ways) = (places(rig), rig.output("Ways", 3001));
    let mut walls = rig.add("ComputeTexture", "Walls", vdict! {});
    walls.call("write", vslice![picture(Format::R8, 1)]);
    let properties = vdict! {
        "bounds" => Rect2::new(Vector2::splat(-0.3), Vector2::splat(1024.0)),
        "cell_size" => 32.0,
        "obstacles" => &walls,
        "goals" => &PackedVector2Array::from(&[Vector2::new(500.0, 100.0)]),
    };
    rig.add("ComputeFlowField", "Flow", properties);
    let output = "layout(binding = 0) buffer Ways { vec2 ways[]; };";
    let body = "ways[i] = vec2(flow_distance(places[i]), wall_distance(places[i]));";
    rig.kernel(&[&include("flow"), output, PLACES].concat(), body);
    rig.run_and_read(&[&ways]);
}

fn meshes(rig: &mut Rig) {
    let ball = |n: i32| {
        Vector3i::new(n % 12, n / 12 % 12, n / 144)
            .to_vector3()
            .distance_to(Vector3::splat(5.4))
            - 4.1
    };
    let field = rig.buffer("Field", (0..1728).map(ball).collect::<PackedFloat32Array>());
    let (normals, indices) = (rig.output("Normals", 0), rig.output("Indices", 0));
    let properties = vdict! {
        "field" => &field,
        "size" => Vector3i::splat(12),
        "normals" => &normals,
        "indices" => &indices,
    };
    let surface = rig.add("ComputeIsosurface", "Surface", properties);
    let mesh = rig.add("ComputeMesh", "Mesh", vdict! {});
    rig.ask(&surface, "run", &[]);
    for node in [&normals, &indices, &mesh] {
        rig.ask(node, "read", &[]);
    }
}
