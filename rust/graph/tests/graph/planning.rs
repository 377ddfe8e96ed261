//! Looking changes nothing, and neither does a refused run.

use std::sync::Arc;

use compute_nodes_graph::{Description, Kind, Library, Links, Plan, Preferences, Runner, Survey};
use compute_nodes_runtime::data::Data;
use compute_nodes_runtime::library::{Algorithm, Compact, Reduce, Reduction, Scan, Sort};
use compute_nodes_runtime::{Fault, ResourceId, Shader};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::seeded;
use crate::tree::{Tree, bind, shader};

const BUFFERS: usize = 4;

fn kernel_over(element: &str) -> Arc<Shader> {
    shader(&format!(
        "layout(local_size_x = 8) in;
        layout(binding = 0, std430) buffer Values {{ {element} values[]; }};
        void main() {{ values[gl_GlobalInvocationID.x] += {element}(1); }}"
    ))
}

/// One of the library's stages, by its number, over three buffers.
struct Chosen(usize, [ResourceId; 3]);

impl Library for Chosen {
    fn algorithm(&self, _: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        let Self(number, [input, other, output]) = *self;
        Ok(match number {
            0 => Box::new(Scan {
                input,
                output,
                inclusive: true,
            }),
            1 => Box::new(Reduce {
                input,
                field: String::new(),
                operation: Reduction::Sum,
                output,
            }),
            2 => Box::new(Sort {
                keys: input,
                values: Some(other),
                descending: false,
            }),
            _ => Box::new(Compact {
                input,
                flags: other,
                output,
            }),
        })
    }
}

/// The kind of each stage, its buffers, and whether it is enabled.
type Stages = Vec<(usize, [usize; 3], bool)>;

fn build(
    tree: &Tree,
    shaders: &[Arc<Shader>],
    lengths: &[usize],
    stages: &Stages,
) -> (Runner, Vec<ResourceId>) {
    let pipeline = tree.add_pipeline(None, "Pipeline");
    let add_buffer = |(index, length): (usize, &usize)| {
        let numbers: Vec<i32> = (1..=*length as i32).collect();
        // Bytes have no type yet, so a port would give them its own.
        let data = match index {
            0 => Data::Bytes(bytemuck::cast_slice(&numbers)),
            _ => Data::Ints(&numbers),
        };
        tree.add_buffer(None, "Buffer", data)
    };
    let buffers: Vec<_> = lengths.iter().enumerate().map(add_buffer).collect();
    for &(kind, chosen, enabled) in stages {
        let chosen = chosen.map(|index| buffers[index]);
        let stage = match kind.checked_sub(4) {
            None => tree.add_stage(
                Some(&pipeline),
                "Library",
                Kind::Library(Arc::new(Chosen(kind, chosen))),
            ),
            Some(index) => {
                let kernel = tree.add_kernel(Some(&pipeline), "Kernel", &shaders[index]);
                bind(&kernel, "values", chosen[0], 0);
                kernel
            }
        };
        stage
            .stage
            .change_options(|options| options.enabled = enabled);
    }
    (pipeline, buffers)
}

/// All that a script could see of the buffers, and whether anything was queued.
fn snapshot(tree: &Tree, buffers: &[ResourceId]) -> (Vec<Vec<u8>>, u64, u64) {
    let contents = buffers.iter().map(|buffer| tree.read(*buffer)).collect();
    let state = tree.runtime.look();
    (contents, state.shapes(), state.commands_issued())
}

#[test]
fn planning_changes_nothing_and_foretells_whether_a_run_is_refused() {
    let shaders = ["int", "int", "vec4"].map(kernel_over);
    // One tree, so that the library's kernels are compiled once.
    let tree = Tree::with_no_device();
    let (refused, accepted) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let stages = vec(
        (
            0..7_usize,
            [0..BUFFERS, 0..BUFFERS, 0..BUFFERS],
            prop::bool::weighted(0.8),
        ),
        1..5,
    );
    let check = |(lengths, stages): (Vec<usize>, Stages)| {
        let (pipeline, buffers) = build(&tree, &shaders, &lengths, &stages);
        let before = snapshot(&tree, &buffers);
        let description = Description::of(&tree, &pipeline.stage);
        let plan = || Plan::new(&description, &tree.runtime, tree.runtime.devices(), None).problems;
        let problems = plan();
        Survey::of(&tree, vec![pipeline.stage.clone()], Preferences::default());
        prop_assert_eq!(&plan(), &problems);
        prop_assert_eq!(&snapshot(&tree, &buffers), &before);

        match tree.run(&pipeline) {
            Ok(job) => {
                tree.runtime.wait(&job, false).unwrap();
                prop_assert_eq!((problems, job.fault()), (Vec::new(), None));
                accepted.set(accepted.get() + 1);
            }
            Err(fault) => {
                prop_assert_eq!(problems.first().cloned().map(Fault::from), Some(fault));
                prop_assert_eq!(&snapshot(&tree, &buffers), &before);
                refused.set(refused.get() + 1);
            }
        }
        Ok(())
    };
    seeded(300)
        .run(&(vec(0..6_usize, BUFFERS), stages), check)
        .unwrap();
    assert!(
        refused.get() > 50 && accepted.get() > 50,
        "{refused:?} {accepted:?}"
    );
}

#[test]
fn a_plan_gives_every_problem_at_once() {
    let tree = Tree::with_no_device();
    let pipeline = tree.add_pipeline(None, "Pipeline");
    let shader = kernel_over("int");
    let [first, sound, last] =
        ["First", "Sound", "Last"].map(|name| tree.add_kernel(Some(&pipeline), name, &shader));
    bind(
        &sound,
        "values",
        tree.add_buffer(None, "Buffer", Data::Ints(&[1])),
        0,
    );
    let description = Description::of(&tree, &pipeline.stage);
    let plan = Plan::new(&description, &tree.runtime, tree.runtime.devices(), None);
    let blamed: Vec<_> = plan.problems.iter().map(|problem| problem.stage).collect();
    assert_eq!(blamed, [first.stage.node, last.stage.node]);
}
