//! Where ports and parameters find their values, and how large a dispatch is.

use compute_nodes_graph::{Preferences, Request, Runner, Size, Survey};
use compute_nodes_runtime::Code;
use compute_nodes_runtime::data::Data;

use crate::seeded;
use crate::tree::{Tree, bind, shader};

const ADD: &str = "layout(local_size_x = 8) in;
layout(binding = 0, std430) buffer Values { int boid_data[]; };
layout(push_constant) uniform Parameters { int amount; };
void main() { boid_data[gl_GlobalInvocationID.x] += amount; }";

const DOUBLE: &str = "layout(local_size_x = 8) in;
layout(binding = 0, std430) readonly buffer Old { int cells_previous[]; };
layout(binding = 1, std430) writeonly buffer New { int cells[]; };
void main() { cells[gl_GlobalInvocationID.x] = cells_previous[gl_GlobalInvocationID.x] * 2; }";

const TWO_OUTPUTS: &str = "layout(local_size_x = 8) in;
layout(binding = 0, std430) buffer A { int left[]; };
layout(binding = 1, std430) buffer B { int right[]; };
void main() { left[gl_GlobalInvocationID.x] = 1; right[gl_GlobalInvocationID.x] = 2; }";

#[test]
fn a_port_takes_its_own_binding_then_a_pipelines_then_the_nearest_node_of_its_name() {
    let tree = Tree::with_no_device();
    let outer = tree.add_pipeline(None, "Outer");
    let inner = tree.add_pipeline(Some(&outer), "Inner");
    let kernel = tree.add_kernel(Some(&inner), "Add", &shader(ADD));
    tree.set_parameter(&kernel, "amount", 1);
    let mut buffers = Vec::new();
    let steps: [(Option<&Runner>, Option<&Runner>); 4] = [
        (Some(&outer), None),
        (Some(&inner), None),
        (None, Some(&outer)),
        (None, Some(&kernel)),
    ];
    for (parent, binder) in steps {
        let buffer = tree.add_buffer(parent, "BoidData", Data::Ints(&[0]));
        binder.inspect(|binder| bind(binder, "boid_data", buffer, 0));
        buffers.push(buffer);
        tree.run(&outer).unwrap();
    }
    // Each was the nearest for exactly one run.
    for buffer in buffers {
        assert_eq!(tree.read::<i32>(buffer), [1]);
    }
}

#[test]
fn a_parameter_comes_from_the_nearest_stage_that_sets_it() {
    let tree = Tree::with_no_device();
    let outer = tree.add_pipeline(None, "Outer");
    let values = tree.add_buffer(Some(&outer), "BoidData", Data::Ints(&[0]));
    let inner = tree.add_pipeline(Some(&outer), "Inner");
    let [_, second, _] =
        [&inner, &inner, &outer].map(|parent| tree.add_kernel(Some(parent), "Add", &shader(ADD)));
    for (stage, amount) in [(&second, 100), (&inner, 10), (&outer, 1)] {
        tree.set_parameter(stage, "amount", amount);
    }
    tree.run(&outer).unwrap();
    assert_eq!(tree.read::<i32>(values), [111]);
}

#[test]
fn a_previous_port_reads_what_the_last_iteration_wrote() {
    let tree = Tree::with_no_device();
    let pipeline = tree.add_pipeline(None, "Life");
    let cells = tree.add_buffer(Some(&pipeline), "Cells", Data::Ints(&[1, 3]));
    tree.runtime
        .change(|state| state.set_history(cells, 1))
        .unwrap();
    tree.add_kernel(Some(&pipeline), "Double", &shader(DOUBLE));
    pipeline
        .stage
        .change_pipeline(|settings| settings.iterations = 3);
    tree.run(&pipeline).unwrap();
    assert_eq!(tree.read::<i32>(cells), [8, 24]);
}

#[test]
fn a_port_that_nothing_fills_is_refused_with_the_names_that_there_are() {
    let tree = Tree::with_no_device();
    let pipeline = tree.add_pipeline(None, "Flock");
    tree.add_buffer(Some(&pipeline), "Birds", Data::Ints(&[0]));
    tree.add_kernel(Some(&pipeline), "Add", &shader(ADD));
    let fault = tree.run(&pipeline).err().unwrap();
    assert_eq!(fault.code, Code::Unconfigured);
    for part in ["Flock/Add", "\"boid_data\"", "\"Birds\""] {
        assert!(fault.to_string().contains(part), "{fault}");
    }
}

#[test]
fn a_dispatch_covers_its_size_with_whole_workgroups_and_touches_no_more() {
    let tree = Tree::with_no_device();
    let kernel = tree.add_kernel(None, "Add", &shader(ADD));
    tree.set_parameter(&kernel, "amount", 1);
    let check = |(count, asked): (usize, Option<usize>)| {
        let buffer = tree.add_buffer(None, "Values", Data::Ints(&vec![0; count]));
        bind(&kernel, "boid_data", buffer, 0);
        let survey = Survey::of(&tree, vec![kernel.stage.clone()], Preferences::default());
        let groups = survey.reports[&kernel.stage.node].tiling.unwrap().groups;
        assert_eq!(groups, [count.div_ceil(8) as u32, 1, 1]);

        let size = asked.map(|asked| Size::Invocations([asked as u32, 1, 1]));
        kernel.submit(&tree, Request::Dispatch(size)).unwrap();
        let expected = (0..count).map(|index| i32::from(index < asked.unwrap_or(count)));
        assert_eq!(tree.read::<i32>(buffer), expected.collect::<Vec<_>>());
        Ok(())
    };
    seeded(100)
        .run(&(1..70_usize, proptest::option::of(0..80_usize)), check)
        .unwrap();
}

#[test]
fn outputs_of_different_sizes_give_no_automatic_size() {
    let tree = Tree::with_no_device();
    let pipeline = tree.add_pipeline(None, "Pair");
    tree.add_buffer(Some(&pipeline), "Left", Data::Ints(&[0; 3]));
    let right = tree.add_buffer(Some(&pipeline), "Right", Data::Ints(&[0; 5]));
    tree.add_kernel(Some(&pipeline), "Fill", &shader(TWO_OUTPUTS));
    let fault = tree.run(&pipeline).err().unwrap();
    assert!(
        fault.to_string().ends_with("\"left\" 3, \"right\" 5"),
        "{fault}"
    );

    tree.runtime
        .change(|state| state.set_count(right, 3))
        .unwrap();
    tree.run(&pipeline).unwrap();
    assert_eq!(tree.read::<i32>(right), [2; 3]);
}
