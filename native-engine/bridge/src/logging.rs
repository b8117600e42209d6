//! Forwards the `log` crate to Spark's logger.

use jni::objects::JObject;
use jni::refs::Global;
use jni::{JavaVM, jni_sig, jni_str};
use log::{LevelFilter, Log, Metadata, Record};

use crate::failure::catching;

/// `level` counts from 0 for none to 5 for trace.
pub fn start(vm: JavaVM, bridge: Global<JObject<'static>>, level: i32) {
    if log::set_boxed_logger(Box::new(Forwarder { vm, bridge })).is_ok() {
        log::set_max_level(LevelFilter::iter().nth(level as usize).unwrap_or(LevelFilter::Warn));
    }
}

struct Forwarder {
    vm: JavaVM,
    bridge: Global<JObject<'static>>,
}

impl Log for Forwarder {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        // A failure to log cannot be logged.
        let _ = catching(&self.vm, |env| {
            let message = env.new_string(format!("{}: {}", record.target(), record.args()))?;
            let arguments = [(record.level() as i32).into(), (&message).into()];
            env.call_method(&self.bridge, jni_str!("forward"), jni_sig!("(ILjava/lang/String;)V"), &arguments)?.v()
        });
    }

    fn flush(&self) {}
}
