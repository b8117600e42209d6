//! Failures on their way between Rust and the JVM.

use std::error::Error;
use std::fmt;

use datafusion_common::DataFusionError;
use firesteel_runtime::panic_message;
use jni::objects::JThrowable;
use jni::refs::Global;
use jni::strings::JNIString;
use jni::{Env, EnvUnowned, Outcome, jni_str};

type Failure = Box<dyn Error + Send + Sync>;

/// An exception of the JVM, which is thrown again as itself when it gets back there.
#[derive(Debug)]
struct JavaException(Global<JThrowable<'static>>);

impl fmt::Display for JavaException {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an exception in the JVM")
    }
}

impl Error for JavaException {}

/// Runs JNI calls, and takes over the exception that they leave pending.
pub fn catching<T>(
    vm: &jni::JavaVM,
    calls: impl FnOnce(&mut Env) -> jni::errors::Result<T>,
) -> datafusion_common::Result<T> {
    let attached = vm.attach_current_thread(|env| -> Result<T, Failure> {
        let outcome = calls(env);
        let Some(exception) = env.exception_occurred() else { return Ok(outcome?) };
        env.exception_clear();
        Err(JavaException(env.new_global_ref(exception)?).into())
    });
    attached.map_err(DataFusionError::External)
}

/// Runs the body of a JNI entry point, and turns an error or a panic into a Java exception.
pub fn guarded<'a, T: Default>(env: &mut EnvUnowned<'a>, body: impl FnOnce(&mut Env<'a>) -> Result<T, Failure>) -> T {
    let failure = match env.with_env(body).into_outcome() {
        Outcome::Ok(value) => return value,
        Outcome::Err(failure) => failure,
        Outcome::Panic(panic) => format!("native code panicked: {}", panic_message(panic.as_ref())).into(),
    };
    // The `jni` crate reports the exception that was just thrown as an error. A real failure to throw could not
    // be reported to anyone either.
    let _ = env.with_env(|env| throw(env, failure.as_ref())).into_outcome();
    T::default()
}

fn throw(env: &mut Env, failure: &(dyn Error + 'static)) -> jni::errors::Result<()> {
    if env.exception_check() {
        return Ok(());
    }
    let mut causes = std::iter::successors(Some(failure), |error| (*error).source());
    match causes.find_map(|error| error.downcast_ref::<JavaException>()) {
        Some(JavaException(exception)) => env.throw(exception),
        None => env.throw_new(jni_str!("io/firesteel/NativeException"), JNIString::new(failure.to_string())),
    }
}
