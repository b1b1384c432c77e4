//! OpenTelemetry traces. A run is one trace, in however many processes and days it is worked on.

use crate::domain::Run;
use anyhow::Result;
use opentelemetry::trace::{SpanId, TraceId, TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator, SdkTracerProvider};
use std::cell::Cell;
use tracing::{Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::registry::LookupSpan;
use url::Url;

const SERVICE: &str = "countersign";

pub struct Exporter(SdkTracerProvider);

impl Exporter {
    pub(super) fn new(collector: &Url) -> Result<Self> {
        let base = collector.as_str().trim_end_matches('/').trim_end_matches("/v1/traces");
        let exporter = SpanExporter::builder().with_http().with_endpoint(format!("{base}/v1/traces")).build()?;
        let resource = Resource::builder().with_service_name(SERVICE).build();
        let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).with_id_generator(Ids::default());
        Ok(Self(provider.with_resource(resource).build()))
    }

    /// Takes our spans, and no line of the log, which may quote a user.
    pub(super) fn layer<S: Subscriber + for<'s> LookupSpan<'s>>(&self) -> impl Layer<S> + use<S> {
        let spans = tracing_opentelemetry::layer().with_tracer(self.0.tracer(SERVICE));
        let spans = spans.with_location(false).with_target(false).with_threads(false).with_tracked_inactivity(false);
        spans.with_filter(filter_fn(|metadata| metadata.is_span() && metadata.target().starts_with(SERVICE)))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        let _ = self.0.shutdown();
    }
}

/// For one stretch of work on a run. The trace has the digits of the run that the user began.
pub fn run_span(run: &Run) -> Span {
    let span = tracing::info_span!("run", run_id = %run.id, agent = run.origin.agent);
    // Asking for its context starts it, on this thread.
    NEXT_TRACE.set(Some(TraceId::from(run.root().as_number())));
    span.context();
    NEXT_TRACE.take();
    span
}

thread_local! {
    /// The library takes an id for a span without a parent in no other way.
    static NEXT_TRACE: Cell<Option<TraceId>> = const { Cell::new(None) };
}

#[derive(Debug, Default)]
struct Ids(RandomIdGenerator);

impl IdGenerator for Ids {
    fn new_trace_id(&self) -> TraceId {
        NEXT_TRACE.take().unwrap_or_else(|| self.0.new_trace_id())
    }

    fn new_span_id(&self) -> SpanId {
        self.0.new_span_id()
    }
}
