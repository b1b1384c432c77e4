//! What a terminal or a service manager asks of the process.

#[cfg(unix)]
mod platform {
    use futures_util::future::select_all;
    use std::io::Result;
    use tokio::signal::unix::{Signal, SignalKind, signal};

    pub struct Signals(Vec<Signal>);

    impl Signals {
        pub fn to_stop() -> Result<Self> {
            Ok(Self(vec![signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
        }

        pub fn to_reload() -> Result<Self> {
            Ok(Self(vec![signal(SignalKind::hangup())?]))
        }

        pub async fn next(&mut self) {
            select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
        }
    }
}

#[cfg(not(unix))]
mod platform {
    use std::io::Result;

    pub struct Signals {
        is_ctrl_c: bool,
    }

    impl Signals {
        pub fn to_stop() -> Result<Self> {
            Ok(Self { is_ctrl_c: true })
        }

        pub fn to_reload() -> Result<Self> {
            Ok(Self { is_ctrl_c: false })
        }

        pub async fn next(&mut self) {
            if !self.is_ctrl_c || tokio::signal::ctrl_c().await.is_err() {
                std::future::pending().await
            }
        }
    }
}

pub(super) use platform::Signals;
