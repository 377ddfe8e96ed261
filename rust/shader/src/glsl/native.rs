//! Calls glslang's C interface. Its safe wrapper cannot emit debug info, and panics on the log
//! that a stray non-ASCII character in the source produces.

use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use glslang_sys as sys;

use super::includes::Includes;
use super::{CompileError, GlslOptions};

const STAGE: sys::glslang_stage_t = sys::glslang_stage_t::Compute;

/// Owns the text of each included file until the compilation ends.
struct IncludeContext<'a, 'b> {
    includes: Option<&'a mut Includes<'b>>,
    files: Vec<(CString, String, Box<sys::glsl_include_result_t>)>,
}

struct Handles {
    shader: *mut sys::glslang_shader_t,
    program: *mut sys::glslang_program_t,
}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: both came from glslang and are deleted once, the program before its shader.
        unsafe {
            sys::glslang_program_delete(self.program);
            sys::glslang_shader_delete(self.shader);
        }
    }
}

/// Expands macros and follows includes, which only this separate pass does.
pub fn preprocess(
    source: &str,
    options: &GlslOptions,
    includes: &mut Includes,
) -> Result<String, CompileError> {
    with_shader(
        source,
        options,
        Some(includes),
        |&Handles { shader, .. }, input| {
            // SAFETY: `input` is the shader's own, and the text is copied out while the shader lives.
            unsafe {
                if sys::glslang_shader_preprocess(shader, input) == 0 {
                    return Err(log_error(sys::glslang_shader_get_info_log(shader)));
                }
                let text = CStr::from_ptr(sys::glslang_shader_get_preprocessed_code(shader));
                Ok(text.to_string_lossy().into_owned())
            }
        },
    )
}

/// Compiles source that has no includes.
pub fn compile(source: &str, options: &GlslOptions) -> Result<Vec<u8>, CompileError> {
    let mut generation = generation_options(options);
    with_shader(
        source,
        options,
        None,
        |&Handles { shader, program }, input| {
            // SAFETY: `input` is the shader's own; logs and words are copied out while the handles live.
            unsafe {
                sys::glslang_shader_set_preprocessed_code(shader, input.code);
                if sys::glslang_shader_parse(shader, input) == 0 {
                    return Err(log_error(sys::glslang_shader_get_info_log(shader)));
                }
                sys::glslang_program_add_shader(program, shader);
                if sys::glslang_program_link(program, input.messages.0) == 0 {
                    return Err(log_error(sys::glslang_program_get_info_log(program)));
                }
                sys::glslang_program_SPIRV_generate_with_options(program, STAGE, &mut generation);
                let mut words = vec![0_u32; sys::glslang_program_SPIRV_get_size(program)];
                sys::glslang_program_SPIRV_get(program, words.as_mut_ptr());
                Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
            }
        },
    )
}

fn with_shader<R>(
    source: &str,
    options: &GlslOptions,
    includes: Option<&mut Includes>,
    work: impl FnOnce(&Handles, &sys::glslang_input_t) -> Result<R, CompileError>,
) -> Result<R, CompileError> {
    glslang::Compiler::acquire().ok_or(CompileError::Unavailable)?;
    let code = CString::new(source).map_err(|_| CompileError::NullCharacter)?;
    let (client_version, target_language_version) = target(options.spirv_version)?;
    let mut messages = sys::glslang_messages_t::SPV_RULES | sys::glslang_messages_t::VULKAN_RULES;
    if options.debug_info {
        messages |= sys::glslang_messages_t::DEBUG_INFO;
    }
    let mut context = IncludeContext {
        includes,
        files: Vec::new(),
    };
    let limits = glslang::limits::DEFAULT_LIMITS;
    let input = sys::glslang_input_t {
        language: sys::glslang_source_t::GLSL,
        stage: STAGE,
        client: sys::glslang_client_t::Vulkan,
        client_version,
        target_language: sys::glslang_target_language_t::SPIRV,
        target_language_version,
        code: code.as_ptr(),
        default_version: 100,
        default_profile: sys::glslang_profile_t::None,
        force_default_version_and_profile: 0,
        forward_compatible: 0,
        messages,
        // `ResourceLimits` is a transparent wrapper.
        resource: ptr::from_ref(&limits).cast(),
        callbacks: sys::glsl_include_callbacks_s {
            include_system: Some(include),
            include_local: Some(include),
            free_include_result: None,
        },
        callbacks_ctx: ptr::from_mut(&mut context).cast(),
    };
    // SAFETY: the process is initialised, and `input` and all that it points to outlive the handles.
    let handles = unsafe {
        Handles {
            shader: sys::glslang_shader_create(&input),
            program: sys::glslang_program_create(),
        }
    };
    work(&handles, &input)
}

fn target(
    version: (u8, u8),
) -> Result<
    (
        sys::glslang_target_client_version_t,
        sys::glslang_target_language_version_t,
    ),
    CompileError,
> {
    use sys::glslang_target_client_version_t::*;
    use sys::glslang_target_language_version_t::*;

    Ok(match version {
        (1, 0) => (Vulkan1_0, SPIRV1_0),
        (1, 1) => (Vulkan1_1, SPIRV1_1),
        (1, 2) => (Vulkan1_1, SPIRV1_2),
        (1, 3) => (Vulkan1_1, SPIRV1_3),
        (1, 4) => (Vulkan1_2, SPIRV1_4),
        (1, 5) => (Vulkan1_2, SPIRV1_5),
        (1, 6) => (Vulkan1_3, SPIRV1_6),
        (major, minor) => return Err(CompileError::Version(major, minor)),
    })
}

fn generation_options(options: &GlslOptions) -> sys::glslang_spv_options_t {
    let debug_info = options.debug_info;
    sys::glslang_spv_options_t {
        generate_debug_info: debug_info || options.line_numbers,
        emit_nonsemantic_shader_debug_info: debug_info,
        emit_nonsemantic_shader_debug_source: debug_info,
        strip_debug_info: false,
        disable_optimizer: true,
        optimize_size: false,
        optimize_performance: false,
        disassemble: false,
        validate: false,
        compile_only: false,
        optimize_allow_expanded_id_bound: false,
        compiler_signature: ptr::null(),
        command_line_arguments: ptr::null(),
        current_working_directory: ptr::null(),
    }
}

/// # Safety
/// `log` is a live C string.
unsafe fn log_error(log: *const c_char) -> CompileError {
    // SAFETY: the caller's promise.
    let log = unsafe { CStr::from_ptr(log) };
    CompileError::Source(log.to_string_lossy().trim().to_owned())
}

/// # Safety
/// `context` is the `IncludeContext` of the running compilation, and `path` a live C string.
unsafe extern "C" fn include(
    context: *mut c_void,
    path: *const c_char,
    _includer: *const c_char,
    depth: usize,
) -> *mut sys::glsl_include_result_t {
    // SAFETY: the caller's promise; nothing else uses the context during the call.
    let (context, path) = unsafe { (&mut *context.cast::<IncludeContext>(), CStr::from_ptr(path)) };
    let open = || {
        let includes = context.includes.as_mut()?;
        let file = includes.enter(&path.to_string_lossy(), depth)?;
        let name = CString::new(file.name).ok()?;
        let result = Box::new(sys::glsl_include_result_t {
            header_name: name.as_ptr(),
            header_data: file.source.as_ptr().cast(),
            header_length: file.source.len(),
        });
        context.files.push((name, file.source, result));
        Some(ptr::from_mut(&mut *context.files.last_mut()?.2))
    };
    // A panic in the resolver must not unwind into C++.
    let opened = catch_unwind(AssertUnwindSafe(open));
    opened.ok().flatten().unwrap_or(ptr::null_mut())
}
