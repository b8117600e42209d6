//! The entry points of `io.firesteel.bridge.JniBridge`. An error or a panic becomes an exception.

mod allocator;
mod callbacks;
mod calls;
mod failure;
mod idle;
mod logging;
mod plugins;

use std::sync::Arc;

use jni::EnvUnowned;
use jni::objects::{JByteArray, JLongArray, JObject, ReleaseMode};
use jni::sys::{jboolean, jint, jlong};

use crate::callbacks::NativeCall;
use crate::failure::guarded;

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_bridge_JniBridge_00024_startLogging<'a>(
    mut env: EnvUnowned<'a>,
    bridge: JObject<'a>,
    level: jint,
) {
    guarded(&mut env, |env| {
        logging::start(env.get_java_vm()?, env.new_global_ref(bridge)?, level);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_bridge_JniBridge_00024_callNative<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    plan: JByteArray<'a>,
    task: JByteArray<'a>,
    callbacks: JObject<'a>,
) -> jlong {
    guarded(&mut env, |env| {
        let jvm = Arc::new(NativeCall { vm: env.get_java_vm()?, object: env.new_global_ref(callbacks)? });
        Ok(calls::start(&env.convert_byte_array(plan)?, &env.convert_byte_array(task)?, jvm)? as jlong)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_bridge_JniBridge_00024_nextBatch<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    handle: jlong,
) -> jlong {
    guarded(&mut env, |_| Ok(calls::next_batch(handle as u64)? as jlong))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_bridge_JniBridge_00024_finalizeNative<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    handle: jlong,
) -> JLongArray<'a> {
    guarded(&mut env, |env| {
        let metrics = calls::finish(handle as u64);
        let array = env.new_long_array(metrics.len())?;
        array.set_region(env, 0, &metrics)?;
        Ok(array)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_bridge_JniBridge_00024_endTask<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    task: jlong,
) {
    guarded(&mut env, |_| {
        idle::end_task(task);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_bridge_JniBridge_00024_usage<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
) -> JLongArray<'a> {
    guarded(&mut env, |env| {
        let usage = [allocator::in_use() as i64, allocator::take_peak() as i64, calls::count() as i64];
        let array = env.new_long_array(usage.len())?;
        array.set_region(env, 0, &usage)?;
        Ok(array)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_bridge_JniBridge_00024_purge<'a>(mut env: EnvUnowned<'a>, _: JObject<'a>) {
    guarded(&mut env, |_| {
        allocator::purge();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_bridge_JniBridge_00024_resident<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
) -> jlong {
    guarded(&mut env, |_| Ok(firesteel_runtime::resident(allocator::allocated()) as jlong))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_firesteel_bridge_JniBridge_00024_vacate<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    zeros: JByteArray<'a>,
) -> jboolean {
    guarded(&mut env, |env| {
        // SAFETY: no other thread uses the array, and nothing calls into the JVM while it is held in place.
        let mut elements = unsafe { zeros.get_elements_critical(env, ReleaseMode::NoCopyBack) }?;
        Ok(allocator::vacate(&mut elements))
    })
}
