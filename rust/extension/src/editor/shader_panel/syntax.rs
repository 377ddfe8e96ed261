//! The words of GLSL and WGSL, and their colours in the editor's theme.

use compute_nodes_shader::source::Language;
use godot::classes::{CodeHighlighter, EditorInterface};
use godot::prelude::*;

pub struct Words {
    pub control: &'static str,
    pub keywords: &'static str,
    pub types: Vec<String>,
    pub variables: &'static str,
    /// A line for each function, with its result and its arguments.
    functions: &'static str,
}

/// Each prefix with each suffix.
fn combined(prefixes: &str, suffixes: &str) -> Vec<String> {
    let with = |prefix: &str| {
        Vec::from_iter(
            suffixes
                .split(' ')
                .map(|suffix| format!("{prefix}{suffix}")),
        )
    };
    prefixes.split(' ').flat_map(with).collect()
}

impl Words {
    /// The name and the signature of each built-in function.
    pub fn functions(&self) -> impl Iterator<Item = (&str, &str)> {
        let name = |line: &'static str| line.split('(').next()?.rsplit(' ').next();
        self.functions
            .lines()
            .filter_map(move |line| Some((name(line)?, line)))
    }
    pub fn of(language: Language) -> Self {
        match language {
            Language::Glsl => Self {
                control: "if else for while do switch case default break continue return",
                keywords: "version include define undef ifdef ifndef elif endif pragma extension \
                    layout uniform buffer shared const struct in out inout readonly writeonly restrict \
                    coherent volatile precise highp mediump lowp true false binding set push_constant std430 \
                    std140 constant_id local_size_x local_size_y local_size_z rgba8 rgba16f rgba32f rg16f \
                    rg32f r8 r16f r32f r32i r32ui",
                types: [
                    combined("void bool int uint float double sampler", ""),
                    combined("vec ivec uvec bvec dvec mat mat2x mat3x mat4x", "2 3 4"),
                    combined(
                        "image iimage uimage sampler isampler usampler texture",
                        "2D 3D 2DArray Cube",
                    ),
                ]
                .concat(),
                variables: "gl_GlobalInvocationID gl_LocalInvocationID gl_LocalInvocationIndex gl_WorkGroupID \
                    gl_WorkGroupSize gl_NumWorkGroups gl_SubgroupSize gl_SubgroupInvocationID",
                functions: include_str!("glsl_functions.txt"),
            },
            Language::Wgsl => Self {
                control: "if else for while loop switch case default break continue continuing return",
                keywords: "fn let var const override struct alias enable true false storage uniform workgroup \
                    private function read write read_write compute workgroup_size group binding builtin",
                types: [
                    combined("bool i32 u32 f32 f16 array atomic ptr sampler", ""),
                    combined("vec2 vec3 vec4", " f i u"),
                    combined("mat2x mat3x mat4x", "2f 3f 4f"),
                    combined("texture_ texture_storage_", "2d 3d 2d_array"),
                ]
                .concat(),
                variables: "global_invocation_id local_invocation_id local_invocation_index workgroup_id \
                    num_workgroups",
                functions: include_str!("wgsl_functions.txt"),
            },
        }
    }
}

/// One of the script editor's settings.
pub fn setting<T: FromGodot + Default>(name: &str) -> T {
    let settings = EditorInterface::singleton().get_editor_settings();
    let value = settings.map(|settings| settings.get_setting(&format!("text_editor/{name}")));
    value
        .and_then(|value| value.try_to_relaxed().ok())
        .unwrap_or_default()
}

pub fn theme_color(name: &str) -> Color {
    setting(&format!("theme/highlighting/{name}_color"))
}

pub fn highlighter(language: Language) -> Gd<CodeHighlighter> {
    let (mut highlighter, words) = (CodeHighlighter::new_gd(), Words::of(language));
    highlighter.set_number_color(theme_color("number"));
    highlighter.set_symbol_color(theme_color("symbol"));
    highlighter.set_function_color(theme_color("function"));
    highlighter.set_member_variable_color(theme_color("member_variable"));
    for (list, color) in [
        (words.control, "control_flow_keyword"),
        (words.keywords, "keyword"),
        (&words.types.join(" "), "base_type"),
        (words.variables, "member_variable"),
    ] {
        let color = theme_color(color);
        list.split_whitespace()
            .for_each(|word| highlighter.add_keyword_color(word, color));
    }
    for (start, end, color) in [
        ("///", "", "doc_comment"),
        ("//", "", "comment"),
        ("/*", "*/", "comment"),
        ("\"", "\"", "string"),
    ] {
        highlighter
            .add_color_region_ex(start, end, theme_color(color))
            .line_only(end.is_empty())
            .done();
    }
    highlighter
}
