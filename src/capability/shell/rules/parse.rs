//! Reads a bash command line into a [`Script`].
//!
//! The grammar is close to bash's but not the same. Wherever the two could disagree, and at any
//! kind of node that is not listed here, the script stops being plain.

use tree_sitter::Node;

use super::script::{Clarity, Script};
use super::syntax::Budget;
use super::word::{Word, is_one_of};

/// Deeper syntax is not followed, which protects the stack.
const DEEPEST_NODE: usize = 200;

pub fn parse(text: &str) -> Script {
    let mut reader = Reader::default();
    reader.source(text);
    if reader.script.clarity == Clarity::Opaque {
        reader.script.guess(text);
    }
    reader.script
}

#[derive(Default)]
pub struct Reader {
    pub script: Script,
    /// Inside a wrapper such as `sudo`, which is a part as a whole.
    pub within_part: bool,
    pub wrappers: usize,
    depth: usize,
    budget: Budget,
}

impl Reader {
    pub fn source(&mut self, text: &str) {
        // The grammar takes these for spaces, and bash takes them for letters.
        let is_odd = |c: char| c == '\u{feff}' || c.is_whitespace() && !" \t\n".contains(c);
        let Some(tree) = self.budget.tree(text) else { return self.script.blur(Clarity::Opaque) };
        let root = tree.root_node();
        let before = text.get(..root.start_byte()).unwrap_or_default();
        if root.has_error() || text.contains(is_odd) || before.contains('\\') {
            self.script.blur(Clarity::Opaque);
        }
        self.node(root, text, Vec::new());
    }

    /// Text that a program runs in a syntax of its own.
    pub fn guess(&mut self, text: &str) {
        if self.budget.spend(0, text.len()) {
            self.script.guess(text)
        } else {
            self.script.blur(Clarity::Opaque)
        }
    }

    /// `trailing` are arguments that follow a redirection, which belong to the last command.
    fn node(&mut self, node: Node, text: &str, mut trailing: Vec<Word>) {
        if self.depth == DEEPEST_NODE {
            return self.script.blur(Clarity::Opaque);
        }
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        self.script.blur(clarity(node, &children, text));
        self.depth += 1;
        let parts_before = self.script.parts.len();
        let mut inner: Vec<_> = children.iter().filter(|child| child.is_named()).copied().collect();
        match node.kind() {
            "command" | "declaration_command" | "unset_command" => {
                let words = children.iter().filter(|child| is_word(child));
                let mut words: Vec<_> = words.map(|word| Word::read(source(*word, text))).collect();
                words.append(&mut trailing);
                self.command(&words);
                // These set the command's environment, which is judged with the command.
                for assignment in inner.extract_if(.., |it| it.kind() == "variable_assignment") {
                    self.value(assignment, text);
                }
            }
            "redirected_statement" => {
                let redirects = children.iter().filter(|child| is_redirect(child));
                let mut words: Vec<_> = redirects.flat_map(|it| arguments(*it, text)).collect();
                words.append(&mut trailing);
                match node.child_by_field_name("body") {
                    Some(body) => {
                        inner.retain(|child| *child != body);
                        self.node(body, text, words);
                    }
                    None => self.script.blur(Clarity::Elaborate),
                }
            }
            "list" | "pipeline" | "negated_command" => {
                inner.into_iter().for_each(|child| {
                    let is_last = children.last() == Some(&child);
                    let words = if is_last { std::mem::take(&mut trailing) } else { Vec::new() };
                    self.node(child, text, words);
                });
                inner = Vec::new();
            }
            "file_redirect" => self.redirect(node, &children, text),
            _ => {}
        }
        let misplaced = node.kind() == "command"
            && children
                .iter()
                .any(|child| is_redirect(child) && !arguments(*child, text).is_empty());
        if misplaced || !trailing.is_empty() {
            self.script.blur(Clarity::Opaque);
        }
        let (last_part, writes) = (self.script.parts.len(), self.script.writes.len());
        inner.into_iter().for_each(|child| self.node(child, text, Vec::new()));
        if self.script.writes.len() > writes && last_part > parts_before {
            self.script.parts[last_part - 1].writes_file = true;
        } else if self.script.writes.len() > writes
            && matches!(node.kind(), "command" | "redirected_statement")
        {
            // As in `eval >file`, where no part stands for the write.
            self.script.blur(Clarity::Elaborate);
        }
        self.depth -= 1;
    }

    fn value(&mut self, assignment: Node, text: &str) {
        for child in assignment.named_children(&mut assignment.walk()) {
            self.node(child, text, Vec::new());
        }
    }

    fn redirect(&mut self, node: Node, children: &[Node], text: &str) {
        let operator = children.iter().find(|child| !child.is_named()).map_or("", Node::kind);
        let Some(target) = node.child_by_field_name("destination") else { return };
        let target = Word::read(source(target, text));
        let is_stream = is_one_of(&target.text, "/dev/null /dev/stdout /dev/stderr")
            || (operator.ends_with('&') && is_one_of(&target.text, "1 2"));
        // After `1<file`, writing to /dev/stdout opens that file anew, and empties it.
        if operator.starts_with('<') && node.child_by_field_name("descriptor").is_some() {
            self.script.blur(Clarity::Elaborate);
        }
        match operator {
            "<&-" | ">&-" => self.script.blur(Clarity::Opaque),
            _ if is_stream && target.is_exact() => {}
            "<" => self.script.reads.push(target),
            _ => self.script.writes.push(target),
        }
    }
}

fn source<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

fn is_redirect(node: &Node) -> bool {
    node.kind().ends_with("_redirect")
}

fn is_word(node: &Node) -> bool {
    !is_redirect(node) && !matches!(node.kind(), "subshell" | "comment")
}

/// The grammar hangs the arguments that follow a redirection on the redirection.
fn arguments(redirect: Node, text: &str) -> Vec<Word> {
    let field =
        |name| -> Vec<_> { redirect.children_by_field_name(name, &mut redirect.walk()).collect() };
    let own = field("destination").into_iter().skip(1).chain(field("argument"));
    let nested = field("redirect").into_iter().flat_map(|nested| arguments(nested, text));
    own.map(|word| Word::read(source(word, text))).chain(nested).collect()
}

/// What this node alone, apart from its children, does to the script's clarity.
fn clarity(node: Node, children: &[Node], text: &str) -> Clarity {
    let own = source(node, text);
    let hides_command = || own.contains('`') || own.contains("$(");
    let opaque_if = |doubt: bool, otherwise| if doubt { Clarity::Opaque } else { otherwise };
    if !has_ordinary_gaps(node, children, text) {
        return Clarity::Opaque;
    }
    match node.kind() {
        "program"
        | "list"
        | "pipeline"
        | "subshell"
        | "negated_command"
        | "command"
        | "command_name"
        | "redirected_statement"
        | "herestring_redirect"
        | "concatenation"
        | "string"
        | "string_content"
        | "raw_string"
        | "number"
        | "brace_expression"
        | "process_substitution"
        | "variable_name"
        | "special_variable_name"
        | "simple_expansion"
        | "heredoc_start"
        | "heredoc_end"
        | "heredoc_content"
        | "heredoc_body" => {
            opaque_if(children.iter().any(|child| child.kind() == "``"), Clarity::Plain)
        }
        "file_descriptor" => opaque_if(own.parse::<u8>().is_err(), Clarity::Plain),
        // `sh` reads `a &>b c` as two commands.
        "file_redirect" if own.starts_with('&') && children.len() > 2 => Clarity::Elaborate,
        "file_redirect" => Clarity::Plain,
        "word" => opaque_if(own.contains(['\n', '`']) || own.contains("$("), Clarity::Plain),
        "comment" => {
            let before = text.get(..node.start_byte()).unwrap_or_default();
            let starts_word = before.is_empty() || before.ends_with([' ', '\t', '\n', ';']);
            opaque_if(!starts_word || before.ends_with("\\\n"), Clarity::Plain)
        }
        // Backticks nest by escaping, which the grammar does not follow.
        "command_substitution" => opaque_if(own.contains('`'), Clarity::Plain),
        "heredoc_redirect" => heredoc_clarity(children, text),
        "compound_statement" if own.starts_with('{') => Clarity::Plain,
        "expansion" if children.len() == 3 && children[1].kind() == "variable_name" => {
            Clarity::Plain
        }
        "expansion" | "regex" | "extglob_pattern" | "subscript" => {
            opaque_if(hides_command(), Clarity::Elaborate)
        }
        "ansi_c_string" => opaque_if(own.contains("\\\\'"), Clarity::Elaborate),
        "if_statement"
        | "elif_clause"
        | "else_clause"
        | "for_statement"
        | "while_statement"
        | "c_style_for_statement"
        | "do_group"
        | "case_statement"
        | "case_item"
        | "compound_statement"
        | "function_definition"
        | "test_command"
        | "test_operator"
        | "variable_assignment"
        | "variable_assignments"
        | "declaration_command"
        | "unset_command"
        | "array"
        | "arithmetic_expansion"
        | "binary_expression"
        | "unary_expression"
        | "ternary_expression"
        | "postfix_expression"
        | "parenthesized_expression"
        | "translated_string" => Clarity::Elaborate,
        _ => Clarity::Opaque,
    }
}

/// The grammar skips escaped blanks and line ends anywhere, even where bash joins or ends words.
fn has_ordinary_gaps(node: Node, children: &[Node], text: &str) -> bool {
    if matches!(node.kind(), "heredoc_body" | "heredoc_redirect") {
        return true;
    }
    let is_one_line = matches!(node.kind(), "command" | "redirected_statement" | "file_redirect");
    children.windows(2).all(|pair| {
        let gap = text.get(pair[0].end_byte()..pair[1].start_byte()).unwrap_or_default();
        let blanks = gap.replace("\\\n", "");
        let are_words = is_one_line && pair.iter().all(|child| child.is_named() && is_word(child));
        blanks.chars().all(|c| c == ' ' || c == '\t' || (c == '\n' && !is_one_line))
            && !(blanks.is_empty() && (are_words || !gap.is_empty() && is_one_line))
    })
}

/// The grammar misses substitutions in a here-document, and may end one at another line.
fn heredoc_clarity(children: &[Node], text: &str) -> Clarity {
    let find = |kind| children.iter().find(|child| child.kind() == kind);
    let (Some(start), Some(end)) = (find("heredoc_start"), find("heredoc_end")) else {
        return Clarity::Opaque;
    };
    let marker = Word::read(source(*start, text)).text;
    let is_quoted = source(*start, text).contains(['\'', '"', '\\']);
    let rest = text.get(start.end_byte()..).unwrap_or_default();
    let body = text.get(start.end_byte()..end.start_byte()).unwrap_or_default();
    let strips_tabs = find("<<-").is_some();
    let ends_it =
        |line: &str| marker == if strips_tabs { line.trim_start_matches('\t') } else { line };
    let ends_alike = rest.split('\n').skip(1).position(ends_it).map(|at| at + 1)
        == Some(body.matches('\n').count());
    let expands = ["`", "$(", "$[", "${", "\\\n"].iter().any(|sign| body.contains(sign));
    if ends_alike && (is_quoted || !expands) { Clarity::Plain } else { Clarity::Opaque }
}
