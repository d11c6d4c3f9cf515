//! Runs a parsed Go template.
//!
//! gotmpl's own evaluator gives no line with an error, and its maps cannot change, as `set` needs.

use gotmpl::parse::{BranchNode, CommandNode, Expr, ListNode, Node, Number, PipeNode};

use super::library::{Body, Library};
use super::lookup::{entries, fields};
use super::value::{Value, check_bytes, check_items};
use super::{Renderer, Source, functions};
use crate::error::{Error, Result};

/// Blocks, brackets and calls of templates all count, since all use the stack.
const MAX_DEPTH: usize = 200;
/// Counted in bytes that functions return, which bounds the memory. A step counts as `STEP` bytes.
const MAX_WORK: usize = 1 << 30;
const STEP: usize = 128;
const ITEM: usize = 32;

pub fn render(renderer: &Renderer, template: &Source, root: &Value) -> Result<String> {
    let library = &Library::parse(template, &renderer.snippets)?;
    let mut run =
        Run { renderer, library, frame: Frame::default(), callers: vec![], depth: 0, work: 0 };
    run.call(&library.main, root).map_err(|error| run.located(&error))
}

/// One template or snippet that is being rendered.
#[derive(Default)]
struct Frame<'a> {
    path: &'a str,
    line: usize,
    variables: Vec<(&'a str, Value)>,
    out: String,
}

/// An error leaves the frames as they were, so that they tell where it arose.
struct Run<'a> {
    renderer: &'a Renderer,
    library: &'a Library<'a>,
    frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    depth: usize,
    work: usize,
}

#[derive(PartialEq)]
enum Flow {
    Onward,
    Break,
    Continue,
}

impl<'a> Run<'a> {
    fn located(&self, cause: &Error) -> Error {
        let place = |frame: &Frame| format!("{}:{}", frame.path, frame.line);
        let error = Error::new(format!("{}: {}", place(&self.frame), cause.cause()));
        let callers =
            self.callers.iter().skip(1).rev().map(|it| format!("called at {}", place(it)));
        let error = crate::text::distinct(callers).into_iter().fold(error, Error::detail);
        cause.hints().iter().fold(error, Error::hint)
    }

    fn call(&mut self, body: &'a Body, dot: &Value) -> Result<String> {
        let variables = vec![("$", dot.clone())];
        let frame = Frame { path: body.path, line: 1, variables, out: String::new() };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        if self.list(&body.nodes, dot)? != Flow::Onward {
            return Err(Error::new("`break` or `continue` stands outside a `range`"));
        }
        let out = std::mem::replace(&mut self.frame, self.callers.pop().unwrap_or_default()).out;
        self.spend(out.len()).map(|()| out)
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work > MAX_WORK {
            return Err(Error::new("the template does too much work")
                .hint("look for a `range` over a huge number, or for loops within loops"));
        }
        Ok(())
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::new(format!("blocks and calls are more than {MAX_DEPTH} deep"))
                .hint("look for a snippet or template that calls itself without end"));
        }
        self.spend(STEP)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.frame.out += text;
        check_bytes(self.frame.out.len())
    }

    fn list(&mut self, list: &'a ListNode, dot: &Value) -> Result<Flow> {
        self.descend()?;
        let mut flow = Flow::Onward;
        for node in &list.nodes {
            flow = self.node(node, dot)?;
            if flow != Flow::Onward {
                break;
            }
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn node(&mut self, node: &'a Node, dot: &Value) -> Result<Flow> {
        match node {
            Node::Text(text) => self.write(&text.text)?,
            Node::Action(action) => match self.declare(&action.pipe, dot)? {
                _ if !action.pipe.decl.is_empty() => {}
                Value::Nil => self.write("<no value>")?,
                value => self.write(&value.printed()?)?,
            },
            Node::Template(call) => {
                let argument = call.pipe.as_ref().map(|it| self.declare(it, dot)).transpose()?;
                self.frame.line = call.pos.line;
                let text =
                    self.call(self.library.find(&call.name)?, &argument.unwrap_or_default())?;
                self.write(&text)?;
            }
            Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                let scope = self.frame.variables.len();
                let flow = match node {
                    Node::Range(_) => self.range(branch, dot)?,
                    _ => match self.declare(&branch.pipe, dot)? {
                        value if !value.is_true() => self.otherwise(branch, dot)?,
                        value if matches!(node, Node::With(_)) => {
                            self.list(&branch.body, &value)?
                        }
                        _ => self.list(&branch.body, dot)?,
                    },
                };
                self.frame.variables.truncate(scope);
                return Ok(flow);
            }
            Node::List(list) => return self.list(list, dot),
            Node::Break(_) => return Ok(Flow::Break),
            Node::Continue(_) => return Ok(Flow::Continue),
            Node::Define(_) => {}
        }
        Ok(Flow::Onward)
    }

    fn otherwise(&mut self, branch: &'a BranchNode, dot: &Value) -> Result<Flow> {
        branch.else_body.as_ref().map_or(Ok(Flow::Onward), |body| self.list(body, dot))
    }

    fn range(&mut self, branch: &'a BranchNode, dot: &Value) -> Result<Flow> {
        let whole = self.pipeline(&branch.pipe, dot)?;
        let (entries, scope) = (entries(&whole)?, self.frame.variables.len());
        self.spend(entries.len() * ITEM)?;
        if entries.is_empty() {
            branch.pipe.decl.iter().try_for_each(|name| self.bind(&branch.pipe, name, &whole))?;
            return self.otherwise(branch, dot);
        }
        for (key, item) in &entries {
            for (name, value) in branch.pipe.decl.iter().rev().zip([item, key]) {
                self.bind(&branch.pipe, name, value)?;
            }
            if self.list(&branch.body, item)? == Flow::Break {
                break;
            }
            self.frame.variables.truncate(scope);
        }
        Ok(Flow::Onward)
    }

    fn declare(&mut self, pipe: &'a PipeNode, dot: &Value) -> Result<Value> {
        let value = self.pipeline(pipe, dot)?;
        pipe.decl.iter().try_for_each(|name| self.bind(pipe, name, &value))?;
        Ok(value)
    }

    fn bind(&mut self, pipe: &PipeNode, name: &'a str, value: &Value) -> Result<()> {
        match pipe.is_assign {
            true => *self.variable(name)? = value.clone(),
            false => self.frame.variables.push((name, value.clone())),
        }
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value> {
        let found = self.frame.variables.iter_mut().rfind(|(known, _)| *known == name);
        found.map(|(_, value)| value).ok_or_else(|| {
            Error::new(format!("there is no variable `{name}` here"))
                .hint("declare it with `:=`; it lasts until its block's `end`, in that file only")
        })
    }

    fn pipeline(&mut self, pipe: &'a PipeNode, dot: &Value) -> Result<Value> {
        self.descend()?;
        let mut piped = None;
        for command in &pipe.commands {
            piped = Some(self.command(command, dot, piped)?);
        }
        self.depth -= 1;
        Ok(piped.unwrap_or_default())
    }

    fn command(
        &mut self,
        command: &'a CommandNode,
        dot: &Value,
        piped: Option<Value>,
    ) -> Result<Value> {
        self.frame.line = command.pos.line;
        match &command.args[..] {
            [Expr::Identifier(_, name), rest @ ..] => self.function(name, rest, dot, piped),
            [only] if piped.is_none() => self.operand(only, dot),
            _ => Err(Error::new("only a function takes arguments")
                .hint("start with a function's name, or remove the space or the `|`")),
        }
    }

    fn function(
        &mut self,
        name: &str,
        operands: &'a [Expr],
        dot: &Value,
        piped: Option<Value>,
    ) -> Result<Value> {
        let (line, mut arguments) = (self.frame.line, Vec::new());
        for operand in operands {
            let value = self.operand(operand, dot)?;
            if name == if value.is_true() { "or" } else { "and" } {
                return Ok(value);
            }
            arguments.push(value);
        }
        arguments.extend(piped);
        self.frame.line = line;
        let value = match (name, &arguments[..]) {
            ("and" | "or", [.., last]) => last.clone(),
            ("include", [Value::Text(name), dot]) => {
                self.call(self.library.find(name)?, dot)?.into()
            }
            ("and" | "or", _) => return Err(Error::new(format!("`{name}` needs arguments"))),
            ("include", _) => {
                return Err(Error::new("`include` takes a snippet's name and its values")
                    .hint("write it as:  include \"NAME\" ."));
            }
            _ => functions::call(name, &arguments, &self.renderer.outside)?,
        };
        let length = value.length().unwrap_or_default();
        match value {
            Value::Text(_) => check_bytes(length).and(self.spend(length))?,
            _ => check_items(length).and(self.spend(length * ITEM))?,
        }
        Ok(value)
    }

    fn operand(&mut self, operand: &'a Expr, dot: &Value) -> Result<Value> {
        self.frame.line = operand.pos().line;
        let is_strict = self.renderer.fails_on_missing;
        Ok(match operand {
            Expr::Dot(_) => dot.clone(),
            Expr::Nil(_) => Value::Nil,
            Expr::Bool(_, value) => Value::Bool(*value),
            Expr::String(_, text) => (**text).into(),
            Expr::Number(_, Number::Int(number)) => Value::Int(*number),
            Expr::Number(_, Number::Float(number)) => Value::Float(*number),
            Expr::Number(_, Number::Uint(_)) => return Err(Error::new("the number is too large")),
            Expr::Identifier(_, name) => self.function(name, &[], dot, None)?,
            Expr::Pipe(_, pipe) => self.declare(pipe, dot)?,
            Expr::Field(_, names) => fields(dot.clone(), "", names, is_strict)?,
            Expr::Variable(_, name, names) => {
                let value = self.variable(name)?.clone();
                fields(value, name, names, is_strict)?
            }
            Expr::Chain(_, inner, names) => {
                let value = self.operand(inner, dot)?;
                fields(value, "(...)", names, is_strict)?
            }
        })
    }
}
