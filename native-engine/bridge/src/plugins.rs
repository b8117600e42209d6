//! The entry points of `io.firesteel.plugins.PluginBridge`, for plug-in calls outside a native plan.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;

use firesteel_columns::rows;
use firesteel_columns::rows::RowWriter;
use firesteel_jvm::Jvm;
use firesteel_jvm::interrupt::WatchGuard;
use firesteel_planner::plugins;
use firesteel_plugin_host::{Instance, Library};
use jni::EnvUnowned;
use jni::objects::{JByteArray, JObject, JString};
use jni::sys::jlong;

use crate::callbacks::NativeCall;
use crate::failure::guarded;

static INSTANCES: RwLock<BTreeMap<u64, Arc<Instance>>> = RwLock::new(BTreeMap::new());

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_plugins_PluginBridge_00024_load<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    key: JString<'a>,
    path: JString<'a>,
) -> JByteArray<'a> {
    guarded(&mut env, |env| {
        let library = Library::load(&key.try_to_string(env)?, &path.try_to_string(env)?)?;
        Ok(env.byte_array_from_slice(&plugins::describe(library))?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_plugins_PluginBridge_00024_bind<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    call: JByteArray<'a>,
) -> JByteArray<'a> {
    static NEXT_HANDLE: AtomicU64 = AtomicU64::new(1);
    guarded(&mut env, |env| {
        let handle = NEXT_HANDLE.fetch_add(1, Relaxed);
        let (instance, answer) = plugins::bind(&env.convert_byte_array(call)?, handle)?;
        let answer = env.byte_array_from_slice(&answer)?;
        INSTANCES.write().unwrap_or_else(PoisonError::into_inner).insert(handle, Arc::new(instance));
        Ok(answer)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_plugins_PluginBridge_00024_evaluate<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    handle: jlong,
    chunk: JByteArray<'a>,
    task: JObject<'a>,
) -> JByteArray<'a> {
    guarded(&mut env, |env| {
        let task: Arc<dyn Jvm> = Arc::new(NativeCall { vm: env.get_java_vm()?, object: env.new_global_ref(task)? });
        let _watching = WatchGuard::start(&task, Instant::now());
        let instance = INSTANCES.read().unwrap_or_else(PoisonError::into_inner).get(&(handle as u64)).cloned();
        let instance = instance.ok_or_else(|| format!("plug-in call {handle} has been released"))?;
        let (columns, count) = rows::read(env.convert_byte_array(chunk)?, &instance.column_types())?;
        let results = [instance.evaluate(&columns, count)?];
        let answer = RowWriter::new(&results, [instance.result()])?.chunk(0..count)?;
        Ok(env.byte_array_from_slice(&answer)?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_plugins_PluginBridge_00024_release<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    handle: jlong,
) {
    guarded(&mut env, |_| {
        let instance = INSTANCES.write().unwrap_or_else(PoisonError::into_inner).remove(&(handle as u64));
        // The plug-in's destructors run outside the lock.
        drop(instance);
        Ok(())
    })
}
