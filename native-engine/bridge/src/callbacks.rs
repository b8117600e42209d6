//! Calls from Rust into an `io.firesteel.bridge.NativeCall`. If only `check_alive` is used, the object may be
//! any `LiveTask`.

use datafusion_common::Result;
use firesteel_jvm::{Jvm, Request};
use jni::objects::{JByteArray, JObject};
use jni::refs::Global;
use jni::{JavaVM, jni_sig, jni_str};

use crate::failure::catching;

pub struct NativeCall {
    pub vm: JavaVM,
    pub object: Global<JObject<'static>>,
}

impl Jvm for NativeCall {
    fn open(&self, callback: u64) -> Result<i32> {
        let arguments = [(callback as i64).into()];
        catching(&self.vm, |env| env.call_method(&self.object, jni_str!("open"), jni_sig!("(J)I"), &arguments)?.i())
    }

    fn send(&self, instance: i32, request: Request, payload: &[u8]) -> Result<Option<Vec<u8>>> {
        catching(&self.vm, |env| {
            let payload = env.byte_array_from_slice(payload)?;
            let arguments = [instance.into(), (request as i32).into(), (&payload).into()];
            let answer = env.call_method(&self.object, jni_str!("send"), jni_sig!("(II[B)[B"), &arguments)?.l()?;
            if answer.is_null() {
                return Ok(None);
            }
            env.convert_byte_array(env.cast_local::<JByteArray>(answer)?).map(Some)
        })
    }

    fn check_alive(&self) -> Result<()> {
        catching(&self.vm, |env| env.call_method(&self.object, jni_str!("checkAlive"), jni_sig!("()V"), &[])?.v())
    }
}
