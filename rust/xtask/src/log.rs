//! Deciding whether Godot's output is clean.

/// A message that the engine prints through no fault of the project. [`review`] excuses it once,
/// and [`without_engine_faults`] every time.
pub struct Noise {
    /// How its first line starts.
    start: &'static str,
    /// Something else that it says, at the latest in its `at:` line.
    detail: &'static str,
}

/// A busy machine makes a demo skip steps, which it rightly warns of.
pub const SKIPPED_STEPS: &[Noise] = &[Noise {
    start: "WARNING: ",
    detail: "so some are skipped; skipped_runs counts them",
}];

/// With a render thread of its own, the engine tries to destroy its device on the wrong thread at
/// exit, and so leaks it. The other configurations still catch leaks of these kinds.
pub const RENDER_THREAD_NOISE: &[Noise] = &[
    Noise {
        start: "WARNING: The separate rendering thread feature is experimental.",
        detail: "at: setup2 (",
    },
    Noise {
        start: "ERROR: This function (finalize) can only be called from the render thread.",
        detail: "at: finalize (",
    },
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "VUID-vkDestroyInstance-instance-00629",
    },
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "vkDestroyInstance(): VkDevice ",
    },
    Noise {
        start: "WARNING: ObjectDB instances leaked at exit",
        detail: "at: cleanup (",
    },
];

/// Not every display lets the tests turn V-Sync off, or keep the screen on.
const DISPLAY_NOISE: &[Noise] = &[
    Noise {
        start: "WARNING: Keeping screen on not supported",
        detail: "at: screen_set_keep_on (",
    },
    Noise {
        start: "WARNING: The requested V-Sync mode",
        detail: "at: swap_chain_resize (",
    },
    Noise {
        start: "WARNING: Could not set V-Sync mode",
        detail: "at: set_use_vsync (",
    },
];

const TEXTURE_READS: Noise = Noise {
    start: "WARNING: Call to texture_2d_get",
    detail: "synchronizations on every frame",
};
const MESH_READS: Noise = Noise {
    start: "WARNING: Call to mesh_get_surface",
    detail: "synchronizations on every frame",
};

/// The engine's own invalid Vulkan usage and its advice, each with part of the name of the tests that meet it.
const ENGINE_FAULTS: &[(&str, Noise)] = &[
    // TAA copies its two-channel velocities with a shader that declares four.
    (
        "with_taa",
        Noise {
            start: "WARNING: Vulkan Debug Report:",
            detail: "format (VK_FORMAT_R16G16_SFLOAT)",
        },
    ),
    // FSR 2 declares other formats than its textures have, and copies velocities as TAA does.
    (
        "under_fsr_2",
        Noise {
            start: "WARNING: Vulkan Debug Report:",
            detail: "is accessed by a OpTypeImage that has a Format operand",
        },
    ),
    // Random calls can give a texture another format than its port declares. The add-on warns of that too.
    (
        "test_any_call_is_done_or_refused",
        Noise {
            start: "WARNING: Vulkan Debug Report:",
            detail: "is accessed by a OpTypeImage that has a Format operand",
        },
    ),
    // Looking at an engine texture or mesh waits for the render thread, and these can do so in
    // several frames running.
    ("random_calls", TEXTURE_READS),
    ("shader_texture", TEXTURE_READS),
    ("random_calls", MESH_READS),
    ("test_heights", MESH_READS),
    ("test_terrain", MESH_READS),
    // Moving a file reloads the scenes that use it, into the resources that they had. A MultiMesh then
    // objects to being given the settings that it has.
    (
        "editor/",
        Noise {
            start: "ERROR: Instance count must be 0",
            detail: "to toggle whether colors are used.",
        },
    ),
    // One test's files are deleted, and the next writes the same ones within the second that the
    // editor's cache goes by.
    (
        "editor/",
        Noise {
            start: "WARNING: Missing .uid file for path \"res://scratch/",
            detail: "re-created from cache",
        },
    ),
    // Off the main device a view is an ordinary texture, which the engine uploads and then may draw
    // with no barrier for the fragment shader.
    (
        "[BACKGROUND]",
        Noise {
            start: "ERROR: Vulkan Debug Report:",
            detail: "SAMPLED_READ_BIT accesses at VK_PIPELINE_STAGE_2_FRAGMENT_SHADER_BIT.",
        },
    ),
    // Between two kinds of read of one buffer, the command graph names the first one's access but
    // not its stage. A read in a barrier's source mask has no effect. Any test can meet this, since
    // two reads of one buffer do not wait for each other and so come in either order.
    (
        "",
        Noise {
            start: "ERROR: Vulkan Debug Report:",
            detail: "_READ_BIT) is not supported by stage mask",
        },
    ),
];

/// The engine's own shaders ask more of a small device than it has. The add-on's are refused before
/// a driver sees them.
pub const SMALL_DEVICE_FAULTS: &[Noise] = &[
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "LocalSize (x = 256, y = 1, z = 1) exceeds device limit",
    },
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "LocalSize X (256) exceeds device limit",
    },
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "LocalSize (x = 8, y = 8, z = 8) exceeds device limit",
    },
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "SPIR-V Capability Float16 was declared",
    },
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "SPIR-V Capability Int16 was declared",
    },
];

/// The engine's own drawing lacks some barriers. It fills the uniform buffers of its canvas and its
/// scene in frames that never read them, and gives only the first 2D draw that samples a newly uploaded
/// texture a barrier. The add-on records no draws.
pub const SYNCHRONIZATION_FAULTS: &[Noise] = &[
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "Buffer copy region 0: {\n  offset = 0,\n  size = 272\n",
    },
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "Buffer copy region 0: {\n  offset = 0,\n  size = 144\n",
    },
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "Buffer copy region 0: {\n  offset = 0,\n  size = 5696\n",
    },
    Noise {
        start: "ERROR: Vulkan Debug Report:",
        detail: "an image layout transition initiated by vkCmdPipelineBarrier.\nThe image is referenced \
            by descriptor binding 0 (VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE) from descriptor set 3",
    },
];

/// With validation on, the Vulkan loader narrates its work, each line under this one. Its warnings
/// and errors have the engine's usual prefix before these words.
const LOADER_CHATTER: &str = "Vulkan Debug Report: object - ";

/// Text that fails a run wherever it stands, even in an error that a test expects.
const FORBIDDEN: &[&str] = &[
    "VUID-",
    "Message Id Name:",
    ": Vulkan Debug Report:",
    "Validation Error",
    "Validation Warning",
    "panicked",
    "[panic",
    "OpArrayLength",
    "handle_crash",
    "were leaked",
    "was leaked",
    "leaked at exit",
    "Leaked instance",
    "still in use at exit",
    "SCRIPT ERROR:",
];

#[derive(Debug, Default)]
pub struct Review {
    /// The output without the expected messages and the noise.
    pub lines: Vec<String>,
    /// Whether any of `lines` fails the run.
    pub has_problem: bool,
}

/// Reviews some output. Each of `expected` excuses one line that equals it.
pub fn review(lines: &[String], expected: &[String], noise: &[Noise]) -> Review {
    let mut expected: Vec<_> = expected.iter().collect();
    let mut noise: Vec<_> = noise.iter().chain(DISPLAY_NOISE).collect();
    let mut review = Review::default();
    let mut after_excused = false;
    let mut rest = lines;
    while let [line, following @ ..] = rest {
        let message = first_message(rest);
        if take(&mut noise, |noise| noise.matches(message)) {
            rest = &rest[message.len()..];
            after_excused = true;
            continue;
        }
        rest = following;
        if line.starts_with(LOADER_CHATTER) && !is_problem(line) {
            if rest.first().is_some_and(|next| !is_problem(next)) {
                rest = &rest[1..];
            }
            continue;
        }
        after_excused = !is_forbidden(line)
            && (take(&mut expected, |text| *text == line) || after_excused && is_location(line));
        if !after_excused && !line.is_empty() {
            review.has_problem |= is_problem(line);
            review.lines.push(line.clone());
        }
    }
    review
}

/// The output of `test`, less the engine's faults that it is known to meet, and `more`.
pub fn without_engine_faults(test: &str, lines: &[String], more: &[Noise]) -> Vec<String> {
    let faults = ENGINE_FAULTS.iter().filter(|(name, _)| test.contains(name));
    let faults = faults.map(|(_, fault)| fault).chain(more);
    let (mut kept, mut rest) = (Vec::new(), lines);
    while let [line, following @ ..] = rest {
        // Another thread's message can cut in before the `at:` line.
        let is_body = |line: &&String| !has_prefix(line) && !is_location(line);
        let message = &rest[..1 + following.iter().take(7).take_while(is_body).count()];
        if faults.clone().any(|fault| fault.matches(message)) {
            let backtrace = rest[message.len()..].iter().take_while(|l| is_location(l));
            rest = &rest[message.len() + backtrace.count()..];
        } else {
            kept.push(line.clone());
            rest = following;
        }
    }
    kept
}

impl Noise {
    fn matches(&self, message: &[String]) -> bool {
        let starts = |line: &String| line.starts_with(self.start);
        message.first().is_some_and(starts) && message.join("\n").contains(self.detail)
    }
}

/// The error or warning with which `lines` starts, down to its `at:` line, or else nothing.
fn first_message(lines: &[String]) -> &[String] {
    if lines.first().is_some_and(|line| has_prefix(line)) {
        for (index, line) in lines.iter().enumerate().skip(1) {
            if has_prefix(line) {
                break;
            }
            if line.trim_start().starts_with("at: ") {
                return &lines[..=index];
            }
        }
    }
    &[]
}

/// Anywhere in the line, since another thread's output may stand before it.
fn has_prefix(line: &str) -> bool {
    line.contains("ERROR:") || line.contains("WARNING:")
}

fn is_forbidden(line: &str) -> bool {
    FORBIDDEN.iter().any(|text| line.contains(text))
}

fn is_problem(line: &str) -> bool {
    has_prefix(line) || is_forbidden(line)
}

fn take<T>(items: &mut Vec<T>, wanted: impl Fn(&T) -> bool) -> bool {
    let index = items.iter().position(wanted);
    index.map(|index| items.swap_remove(index)).is_some()
}

/// Whether a line belongs to the source location or the backtrace under a message.
fn is_location(line: &str) -> bool {
    let starts = |start| line.trim_start().starts_with(start);
    line.starts_with("  ") && ["at: ", "GDScript backtrace", "["].into_iter().any(starts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(log: &str, expected: &str, noise: &[Noise]) -> Review {
        let lines = |text: &str| text.lines().map(str::to_owned).collect::<Vec<_>>();
        review(&lines(log), &lines(expected), noise)
    }

    #[test]
    fn ordinary_output_is_kept_and_passes() {
        let review = check("Godot Engine v4.6\nno error here", "", &[]);
        assert!(!review.has_problem);
        assert_eq!(review.lines.len(), 2);
    }

    #[test]
    fn each_kind_of_problem_fails() {
        for line in [
            "ERROR: Condition \"x\" is true.",
            "WARNING: 1 RID of type \"StorageBuffer\" was leaked.",
            "SCRIPT ERROR: Parse Error: Expected end of statement.",
            "SHADER ERROR: Unknown identifier.",
            "half a lineERROR: from another thread",
            "Validation Error: [ VUID-vkCmdFillBuffer-dstOffset-00025 ]",
            "thread '<unnamed>' panicked at src/lib.rs:1:1:",
            "OpArrayLength is not supported yet.",
            "handle_crash: Program crashed with signal 11",
        ] {
            assert!(check(line, "", RENDER_THREAD_NOISE).has_problem, "{line}");
        }
    }

    #[test]
    fn an_expected_message_vanishes_with_its_backtrace() {
        let message = "ERROR: bad.glsl did not compile:\nERROR: 0:3: syntax error";
        let location = "   at: f (a.rs:1)\n   GDScript backtrace (most recent call first):";
        let log = format!("{message}\n{location}\n       [0] g (res://a.gd:2)\nprinted");
        let review = check(&log, message, &[]);
        assert!(!review.has_problem);
        assert_eq!(review.lines, ["printed"]);
    }

    #[test]
    fn an_expectation_excuses_one_identical_line() {
        assert!(check("ERROR: a\nERROR: a", "ERROR: a", &[]).has_problem);
        assert!(check("ERROR: ab", "ERROR: a", &[]).has_problem);
        assert!(check("WARNING: a", "ERROR: a", &[]).has_problem);
    }

    #[test]
    fn the_loader_may_chatter_but_not_warn() {
        let chatter = "Vulkan Debug Report: object - 1\nFound no files";
        assert!(check(chatter, "", &[]).lines.is_empty());
        assert!(check(&format!("WARNING: {chatter}"), "", &[]).has_problem);
        assert!(check(&chatter.replace("Found", "ERROR:"), "", &[]).has_problem);
    }

    #[test]
    fn noise_does_not_swallow_a_message_inside_it() {
        let log = "WARNING: ObjectDB instances leaked at exit\nERROR: x\n  at: cleanup (a.cpp:1)";
        assert!(check(log, "", RENDER_THREAD_NOISE).has_problem);
    }

    #[test]
    fn an_engine_fault_is_excused_only_in_its_tests() {
        let fault = "WARNING: Vulkan Debug Report: 1\nformat (VK_FORMAT_R16G16_SFLOAT)\n  at: f ()";
        let cut = fault.trim_end_matches("\n  at: f ()");
        let lines = Vec::from_iter(
            format!("{fault}\n{cut}\nERROR: x")
                .lines()
                .map(String::from),
        );
        assert_eq!(
            without_engine_faults("a_with_taa", &lines, &[]),
            ["ERROR: x"]
        );
        assert_eq!(without_engine_faults("another", &lines, &[]), lines);
    }

    #[test]
    fn panics_and_validation_messages_cannot_be_expected() {
        for line in ["ERROR: [panic src/a.rs:3] oops", "ERROR: VUID-x-1"] {
            assert!(check(line, line, &[]).has_problem, "{line}");
        }
    }

    #[test]
    fn noise_is_excused_once_from_its_own_function_in_its_own_configuration() {
        let leak = "WARNING: ObjectDB instances leaked at exit.\n     at: cleanup (object.cpp:1)\n";
        assert!(!check(leak, "", RENDER_THREAD_NOISE).has_problem);
        assert!(check(leak, "", &[]).has_problem);
        assert!(check(&leak.repeat(2), "", RENDER_THREAD_NOISE).has_problem);
        assert!(check(&leak.replace("cleanup", "f"), "", RENDER_THREAD_NOISE).has_problem);
    }
}
