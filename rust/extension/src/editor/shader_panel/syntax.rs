//! The words of GLSL and WGSL, and their colours in the editor's theme.

use compute_nodes_shader::source::Language;
use godot::classes::{CodeHighlighter, EditorInterface};
use godot::prelude::*;

pub struct Words {
    pub control: &'static str,
    pub keywords: &'static str,
    pub types: Vec<String>,
    pub variables: &'static str,
    pub functions: &'static str,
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
                functions: "abs acos acosh all any asin asinh atan atanh atomicAdd atomicAnd atomicCompSwap \
                    atomicExchange atomicMax atomicMin atomicOr atomicXor barrier bitCount bitfieldExtract \
                    bitfieldInsert bitfieldReverse ceil clamp cos cosh cross debugPrintfEXT degrees \
                    determinant distance dot equal exp exp2 faceforward findLSB findMSB floatBitsToInt \
                    floatBitsToUint floor fma fract greaterThan greaterThanEqual groupMemoryBarrier \
                    imageAtomicAdd imageAtomicMax imageAtomicMin imageLoad imageSize imageStore \
                    intBitsToFloat inverse inversesqrt isinf isnan length lessThan lessThanEqual log log2 max \
                    memoryBarrier memoryBarrierBuffer memoryBarrierShared min mix mod modf normalize not \
                    notEqual outerProduct packHalf2x16 packSnorm4x8 packUnorm2x16 packUnorm4x8 pow radians \
                    reflect refract round roundEven sign sin sinh smoothstep sqrt step subgroupAdd \
                    subgroupBallot subgroupElect subgroupMax subgroupMin tan tanh texelFetch texture \
                    textureGather textureLod textureSize transpose trunc uintBitsToFloat unpackHalf2x16 \
                    unpackSnorm4x8 unpackUnorm2x16 unpackUnorm4x8",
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
                functions: "abs acos all any arrayLength asin atan atan2 atomicAdd atomicAnd atomicExchange \
                    atomicCompareExchangeWeak atomicLoad atomicMax atomicMin atomicOr atomicStore atomicSub \
                    atomicXor bitcast ceil clamp cos countOneBits cross degrees determinant distance dot exp \
                    exp2 floor fma fract inverseSqrt length log log2 max min mix normalize pack2x16float \
                    pack4x8unorm pow radians reflect round saturate select sign sin smoothstep sqrt step \
                    storageBarrier tan tanh textureDimensions textureLoad textureSampleLevel textureStore \
                    transpose trunc unpack2x16float unpack4x8unorm workgroupBarrier",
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
