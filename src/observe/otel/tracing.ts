import {
  context,
  metrics,
  SpanKind,
  SpanStatusCode,
  trace,
  type Context,
  type Meter,
  type Span,
  type Tracer,
} from '@opentelemetry/api'
import { withInfo } from '../../core/compose.ts'
import { answer, requestFrames } from '../../core/request.ts'
import type { Layer, Stage } from '../../core/types.ts'
import type { Extension } from '../../parts/extension.ts'
import { describeError, HarnessError } from '../../frames/errors.ts'
import { DONE, iteratorOf } from '../../streams/abortable.ts'
import type { ToolLayer } from '../../parts/tool.ts'
import type { ObservedEvent } from '../events.ts'
import { safeListener } from '../safe-listener.ts'
import { modelEvents } from '../model-events.ts'
import { withToolEvents } from '../tool-events.ts'
import { asJson, providerName, requestAttributes, responseAttributes, usageAttributes } from './attributes.ts'
import { recordCall } from './metrics.ts'

export interface TracingOptions {
  /** The agent's name in its run spans. */
  agentName?: string
  /** By default, that of the registered provider. */
  tracer?: Tracer
  /** For the metrics of tokens and duration. By default, that of the registered provider. */
  meter?: Meter
  /** Adds messages, tools, the system prompt, inputs, outputs and the words of errors. Off by default. */
  capture?: boolean
}

/** An extension for an agent, and its parts for use without one. */
export interface Tracing extends Extension {
  runLayer: Layer
  modelLayer: Layer
  toolLayer: ToolLayer
}

/**
 * A span for each run, each attempt at a model call and each tool call. Each is active for the work inside it.
 * Each attempt is also recorded in the GenAI metrics for tokens and duration.
 *
 * @example
 * const traced = agent({ model, extensions: [tracing({ agentName: 'support' })] })
 */
export function tracing(options: TracingOptions = {}): Tracing {
  const { agentName, tracer = trace.getTracer('it-harness'), capture = false } = options
  const safely = safeListener((action: () => void) => action(), 'tracing: the tracer')

  function fail(span: Span, error: unknown): void {
    span.setAttribute('error.type', typeOf(error))
    span.setStatus({ code: SpanStatusCode.ERROR, ...(capture && { message: describeError(error) }) })
  }

  function startRun({ model, provider, session }: ObservedEvent<'llm.request'>, parent: Context): Span {
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': agentName,
      'gen_ai.provider.name': providerName(provider),
      'gen_ai.request.model': model,
      'gen_ai.conversation.id': session,
    }
    return tracer.startSpan(agentName ? `invoke_agent ${agentName}` : 'invoke_agent', { attributes }, parent)
  }

  function startChat(event: ObservedEvent<'llm.request'>, parent: Context): Span {
    return tracer.startSpan(
      `chat ${event.model}`,
      { kind: SpanKind.CLIENT, attributes: requestAttributes(event) },
      parent,
    )
  }

  function measure(event: ObservedEvent<'llm.response' | 'llm.error'>, requested: string): void {
    const attributes = {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': providerName(event.provider),
      'gen_ai.request.model': requested,
      ...(event.type === 'llm.response' && { 'gen_ai.response.model': event.model }),
    }
    // Unlike a tracer, a meter that is taken before its provider is registered stays silent for good.
    const meter = options.meter ?? metrics.getMeter('it-harness')
    recordCall(meter, event, attributes, event.type === 'llm.error' ? typeOf(event.error) : undefined)
  }

  /** A run is a request and one outcome, as a model call is, so the same events mark its span. */
  function spanLayer(start: typeof startChat, captures: boolean, onEnd?: typeof measure): Layer {
    return (inner) =>
      answer((request, run) => {
        let active = context.active()
        let span: Span | undefined

        function record(event: ObservedEvent): void {
          if (event.type === 'llm.request') {
            span = start(event, active)
            active = trace.setSpan(active, span)
            const { maxTokens, temperature } = request.params
            span.setAttributes({ 'gen_ai.request.max_tokens': maxTokens, 'gen_ai.request.temperature': temperature })
          } else if (span && (event.type === 'llm.response' || event.type === 'llm.error')) {
            if (event.type === 'llm.error') fail(span, event.error)
            else span.setAttributes(responseAttributes(event))
            span.setAttributes(usageAttributes(event.usage)).end()
            onEnd?.(event, inner.info?.model ?? 'unknown')
          }
        }

        const observed = modelEvents((event) => safely(() => record(event)), { capture: captures })
        return observed(within(() => active, inner))(requestFrames(request), run)
      })
  }

  const toolLayer: ToolLayer = (next) => (call, toolContext) => {
    let active = context.active()
    let span: Span | undefined

    function record(event: ObservedEvent): void {
      if (event.type === 'tool.call') {
        const attributes = {
          'gen_ai.operation.name': 'execute_tool',
          'gen_ai.tool.name': call.name,
          'gen_ai.tool.type': 'function',
          'gen_ai.tool.call.id': call.id,
          'gen_ai.tool.call.arguments': asJson(event.input),
        }
        span = tracer.startSpan(`execute_tool ${call.name}`, { attributes }, active)
        active = trace.setSpan(active, span)
      } else if (span && event.type === 'tool.result') {
        if (event.isError) fail(span, 'error' in event ? event.error : event.output)
        span.setAttributes({ 'gen_ai.tool.call.result': asJson(event.output), 'it_harness.awaiting': event.awaiting })
        span.end()
      }
    }

    const report = (event: ObservedEvent): void => safely(() => record(event))
    const execute = async (): ReturnType<typeof next> => context.with(active, () => next(call, toolContext))
    return withToolEvents(report, { capture }, call, toolContext.request.params, execute)
  }

  const runLayer = spanLayer(startRun, false)
  const modelLayer = spanLayer(startChat, capture, measure)
  const parts = { layers: [runLayer], attemptLayers: [modelLayer], toolLayers: [toolLayer] }
  return { name: 'tracing', ...parts, runLayer, modelLayer, toolLayer }
}

function typeOf(error: unknown): string {
  return (
    (error instanceof HarnessError ? error.content.kind : error instanceof Error ? error.name : undefined) ?? '_OTHER'
  )
}

/** A generator resumes in the context of whoever pulls it, so the context is entered again for each pull. */
function within(active: () => Context, inner: Stage): Stage {
  const bound: Stage = (input, run) => {
    const frames = context.with(active(), () => iteratorOf(inner(input, run)))
    return {
      [Symbol.asyncIterator]: () => ({
        next: () => context.with(active(), () => frames.next()),
        return: () => context.with(active(), async () => frames.return?.() ?? DONE),
      }),
    }
  }
  return withInfo(bound, inner.info)
}
