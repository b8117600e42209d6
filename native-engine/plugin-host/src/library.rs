//! The host's side of the plug-in ABI. Plug-ins are trusted to keep to it.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use arrow::array::{ArrayRef, make_array};
use arrow::datatypes::DataType;
use arrow::ffi::from_ffi;
use firesteel_jvm::interrupt;
use firesteel_plugin::abi::{self, FFI_ArrowArray, FFI_ArrowSchema};

use crate::Result;

/// Libraries are never unloaded: arrays that they made may outlive any query.
static LOADED: Mutex<BTreeMap<String, &'static Library>> = Mutex::new(BTreeMap::new());

pub struct Library {
    pub name: String,
    pub version: String,
    pub functions: Vec<Function>,
}

pub struct Function {
    pub name: String,
    pub description: String,
    pub parameters: Vec<Parameter>,
    pub deterministic: bool,
    plugin: &'static abi::Plugin,
    raw: &'static abi::Function,
}

// SAFETY: the descriptions never change, and the ABI lets any thread bind.
unsafe impl Sync for Function {}

pub struct Parameter {
    pub name: String,
    pub sql_type: String,
    pub default: Option<String>,
    pub constant: bool,
}

impl Library {
    /// Plans name a library by `key`.
    pub fn load(key: &str, path: &str) -> Result<&'static Self> {
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(library) = loaded.get(key) {
            return Ok(library);
        }
        let library = Box::leak(Box::new(Self::describe(open(path)?)));
        loaded.insert(key.to_owned(), library);
        Ok(library)
    }

    pub(super) fn find(key: &str) -> Result<&'static Self> {
        let loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(*loaded.get(key).ok_or("the plug-in is not loaded")?)
    }

    pub(super) fn function(&self, name: &str) -> Result<&Function> {
        Ok(self.functions.iter().find(|function| function.name == name).ok_or("the plug-in has no such function")?)
    }

    fn describe(plugin: &'static abi::Plugin) -> Self {
        // SAFETY: by the ABI, each pointer of a description is null or valid for the life of the process.
        unsafe {
            let parameter = |raw: &abi::Parameter| Parameter {
                name: text(raw.name).unwrap_or_default(),
                sql_type: text(raw.sql_type).unwrap_or_default(),
                default: text(raw.default),
                constant: raw.constant,
            };
            let function = |raw: &'static abi::Function| Function {
                name: text(raw.name).unwrap_or_default(),
                description: text(raw.description).unwrap_or_default(),
                parameters: list(raw.parameters, raw.parameter_count).iter().map(parameter).collect(),
                deterministic: raw.deterministic,
                plugin,
                raw,
            };
            Self {
                name: text(plugin.name).unwrap_or_default(),
                version: text(plugin.version).unwrap_or_default(),
                functions: list(plugin.functions, plugin.function_count).iter().map(function).collect(),
            }
        }
    }
}

fn open(path: &str) -> Result<&'static abi::Plugin> {
    use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
    // RTLD_NOW resolves all symbols here, since one that is found missing on first use would end the process.
    // SAFETY: the user asked for this library's code to run.
    let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
        let cause = error.source().unwrap_or(&error).to_string();
        format!("it cannot be opened as a shared library: {}", cause.trim_start_matches(&format!("{path}: ")))
    })?;
    let library = Box::leak(Box::new(library));
    // SAFETY: in every version of the ABI, the entry has this type and its result starts with the version.
    unsafe {
        let entry = library.get::<abi::Entry>(abi::ENTRY);
        let plugin = entry.map_err(|_| format!("it does not export `{}`; use the plugin! macro", abi::ENTRY))?();
        let version = *plugin.cast::<u32>().as_ref().ok_or("it gives no description of itself")?;
        if version != abi::VERSION {
            let advice = "build it with the SDK of this Firesteel";
            return Err(format!("it has ABI version {version}, but Firesteel has {}; {advice}", abi::VERSION).into());
        }
        let plugin: abi::Plugin = read_description(plugin)?;
        if let Some(connect) = plugin.connect {
            connect(&HOST);
        }
        Ok(Box::leak(Box::new(plugin)))
    }
}

static HOST: abi::Host = abi::Host { size: size_of::<abi::Host>() as u32, task_is_alive };

extern "C" fn task_is_alive() -> bool {
    std::panic::catch_unwind(interrupt::is_alive_on_any_stack).unwrap_or(true)
}

/// Copies a description that may be older or newer than the host's `T`. Fields that it lacks are zero.
///
/// # Safety
/// `plugin` has as many bytes as its `size` says. `T` is [`abi::Plugin`], with any fields appended.
unsafe fn read_description<T>(plugin: *const abi::Plugin) -> Result<T> {
    // SAFETY: this reads the one field, and makes no reference to a struct that may be shorter.
    let size = unsafe { (&raw const (*plugin).size).read() } as usize;
    if size < abi::MIN_PLUGIN_SIZE {
        return Err(format!("its description is too short for ABI version {}", abi::VERSION).into());
    }
    let mut copy = MaybeUninit::<T>::zeroed();
    // SAFETY: both have that many bytes, and by the ABI zeros are valid for the fields that remain.
    unsafe {
        ptr::copy_nonoverlapping(plugin.cast::<u8>(), copy.as_mut_ptr().cast(), size.min(size_of::<T>()));
        Ok(copy.assume_init())
    }
}

unsafe fn text(text: *const c_char) -> Option<String> {
    // SAFETY: the caller passes null or a string that ends with a zero byte.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

unsafe fn list<T>(first: *const T, count: usize) -> &'static [T] {
    // SAFETY: the caller passes null or `count` elements that are never freed.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

/// Turns the failure that a call of the plug-in returned, if any, into an error, and frees its message.
unsafe fn check(plugin: &abi::Plugin, failure: abi::Failure) -> Result<()> {
    // SAFETY: a failure is null or a message, which is freed once.
    unsafe {
        let Some(message) = text(failure) else { return Ok(()) };
        (plugin.free_failure)(failure);
        Err(message.into())
    }
}

impl Function {
    pub(super) fn bind(&self, types: &[DataType], constants: &[Option<ArrayRef>]) -> Result<(PluginState, DataType)> {
        if types.len() != self.parameters.len() || constants.len() != types.len() {
            return Err(format!("{} arguments were given for {} parameters", types.len(), self.parameters.len()).into());
        }
        let types: Vec<_> = types.iter().map(FFI_ArrowSchema::try_from).collect::<std::result::Result<_, _>>()?;
        let constant = |value: &Option<ArrayRef>| value.as_ref().map_or_else(FFI_ArrowArray::empty, export);
        let mut constants: Vec<_> = constants.iter().map(constant).collect();
        let (mut result, mut raw) = (FFI_ArrowSchema::empty(), ptr::null_mut());
        // SAFETY: both lists have an element for each parameter.
        unsafe {
            let failure = (self.plugin.bind)(self.raw, types.as_ptr(), constants.as_mut_ptr(), &mut result, &mut raw);
            check(self.plugin, failure)?;
        }
        let state = PluginState { plugin: self.plugin, raw: Mutex::new(raw) };
        Ok((state, DataType::try_from(&result)?))
    }
}

fn export(array: &ArrayRef) -> FFI_ArrowArray {
    FFI_ArrowArray::new(&array.to_data())
}

/// The opaque state that the plug-in's `bind` made for one call.
pub(super) struct PluginState {
    plugin: &'static abi::Plugin,
    raw: Mutex<*mut c_void>,
}

// SAFETY: the ABI lets a state move between threads.
unsafe impl Send for PluginState {}
// SAFETY: the lock gives it to one thread at a time.
unsafe impl Sync for PluginState {}

impl PluginState {
    /// `columns` must have the types that were bound.
    pub(super) fn invoke(&self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let mut columns: Vec<_> = columns.iter().map(export).collect();
        let (mut schema, mut result) = (FFI_ArrowSchema::empty(), FFI_ArrowArray::empty());
        let raw = self.raw.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the state is alive and locked, and the result is read with the type that came with it.
        unsafe {
            check(self.plugin, (self.plugin.invoke)(*raw, columns.as_mut_ptr(), rows, &mut schema, &mut result))?;
            Ok(make_array(from_ffi(result, &schema)?))
        }
    }
}

impl Drop for PluginState {
    fn drop(&mut self) {
        // SAFETY: the plug-in's `bind` made the state, and this is its last use.
        unsafe { (self.plugin.release)(*self.raw.get_mut().unwrap_or_else(PoisonError::into_inner)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The description as a later release might have it.
    #[repr(C)]
    struct Grown {
        plugin: abi::Plugin,
        appended: usize,
    }

    /// A description that claims `size` bytes, and is followed by a field that is not zero.
    fn read<T>(size: usize) -> Result<T> {
        // SAFETY: `describe` gives a whole description, and `Grown` has room for every size tested.
        unsafe {
            let plugin = firesteel_plugin::export::describe("name", "1.0", &[]).read();
            let grown = Grown { plugin: abi::Plugin { size: size as u32, ..plugin }, appended: 7 };
            read_description(ptr::from_ref(&grown).cast())
        }
    }

    fn name(plugin: &abi::Plugin) -> Option<String> {
        // SAFETY: `describe` made the string.
        unsafe { text(plugin.name) }
    }

    #[test]
    fn a_later_host_reads_the_fields_that_a_library_lacks_as_zero() {
        let older: Grown = read(abi::MIN_PLUGIN_SIZE).unwrap();
        assert_eq!((name(&older.plugin).as_deref(), older.appended), (Some("name"), 0));
        assert!(older.plugin.connect.is_none());
        assert_eq!(read::<Grown>(size_of::<Grown>()).unwrap().appended, 7);
    }

    #[test]
    fn a_description_may_be_longer_than_the_hosts_but_not_shorter_than_the_first() {
        assert_eq!(name(&read(size_of::<Grown>()).unwrap()).as_deref(), Some("name"));
        assert!(read::<abi::Plugin>(abi::MIN_PLUGIN_SIZE - 1).is_err());
    }
}
