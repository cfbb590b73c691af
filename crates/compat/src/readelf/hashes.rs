//! The symbol hash tables, and how evenly they spread the symbols.

use gcnkit_object::elf;
use gcnkit_output::Text;
use object::{LittleEndian as LE, U32, U64};

use super::file::{File, records};
use super::layout::Row;
use super::symbols;
use super::tree::Tree;

type Words<'a> = &'a [U32<LE>];

/// `.hash` or `.gnu.hash`.
struct Table<'a> {
    buckets: Words<'a>,
    /// For each symbol, the next in its chain or, in `.gnu.hash`, its hash and an end mark.
    links: Words<'a>,
    gnu: Option<(&'a elf::GnuHashHeader<LE>, &'a [U64<LE>])>,
}

impl<'a> Table<'a> {
    fn sysv(file: &File<'a>) -> Option<Self> {
        Self::read(file, elf::DT_HASH, |bytes| {
            let (header, rest) = object::from_bytes::<elf::HashHeader<LE>>(bytes).ok()?;
            let count = header.bucket_count.get(LE) as usize;
            let (buckets, rest) = records(rest).split_at_checked(count)?;
            let links = rest.get(..header.chain_count.get(LE) as usize)?;
            Some(Self { buckets, links, gnu: None })
        })
    }

    fn gnu(file: &File<'a>) -> Option<Self> {
        Self::read(file, elf::DT_GNU_HASH, |bytes| {
            let (header, rest) = object::from_bytes::<elf::GnuHashHeader<LE>>(bytes).ok()?;
            let count = header.bloom_count.get(LE) as usize;
            let (bloom, rest) = object::slice_from_bytes(rest, count).ok()?;
            let count = header.bucket_count.get(LE) as usize;
            let (buckets, rest) = records(rest).split_at_checked(count)?;
            let symbols = file.dynamic_symbols().table.len();
            let links = rest.get(..symbols.saturating_sub(header.symbol_base.get(LE) as usize))?;
            Some(Self { buckets, links, gnu: Some((header, bloom)) })
        })
    }

    fn read(
        file: &File<'a>,
        tag: elf::DynamicTag,
        parse: impl Fn(&'a [u8]) -> Option<Self>,
    ) -> Option<Self> {
        let bytes = file.pointed_to(tag)?;
        let offset = file.object.offset_of(bytes);
        let cut_short = || format!("the hash table at {offset:#x} runs past its segment");
        file.or_warn(parse(bytes).ok_or_else(cut_short))
    }

    /// Each symbol in a chain, with its bucket. A chain that meets a symbol again ends there.
    fn entries(&self) -> Vec<(usize, usize)> {
        let base = self.gnu.map_or(0, |(header, _)| header.symbol_base.get(LE) as usize);
        let (mut entries, mut seen) = (Vec::new(), vec![false; self.links.len()]);
        for (bucket, first) in self.buckets.iter().enumerate() {
            let mut symbol = first.get(LE) as usize;
            while let Some(slot) = symbol.checked_sub(base).filter(|_| symbol != 0)
                && seen.get(slot) == Some(&false)
            {
                seen[slot] = true;
                entries.push((symbol, bucket));
                let link = self.links[slot].get(LE) as usize;
                symbol = match self.gnu {
                    None => link,
                    Some(_) if link & 1 == 0 => symbol + 1,
                    Some(_) => 0,
                };
            }
        }
        entries
    }

    /// For each chain length: the buckets that have it, their share, and the share of the symbols
    /// in chains no longer than it.
    fn histogram(&self) -> Vec<(usize, f64, f64)> {
        let (entries, mut lengths) = (self.entries(), vec![0; self.buckets.len()]);
        entries.iter().for_each(|&(_, bucket)| lengths[bucket] += 1);
        let mut counts = vec![0; lengths.iter().max().filter(|&&n| n > 0).map_or(0, |n| n + 1)];
        lengths.iter().for_each(|&length| _ = counts.get_mut(length).map(|count| *count += 1));
        let percent = |part: usize, whole: usize| part as f64 * 100.0 / whole as f64;
        let mut covered = 0;
        let row = |(length, &count)| {
            covered += length * count;
            (count, percent(count, self.buckets.len()), percent(covered, entries.len()))
        };
        counts.iter().enumerate().map(row).collect()
    }
}

fn tables<'a>(file: &File<'a>) -> impl Iterator<Item = Table<'a>> {
    Table::sysv(file).into_iter().chain(Table::gnu(file))
}

pub fn gnu_histograms(file: &File, out: &mut Vec<u8>) {
    for table in tables(file) {
        let (rows, name) = (table.histogram(), table.gnu.map_or("", |_| "`.gnu.hash' "));
        if !rows.is_empty() {
            out.text("Histogram for ").text(name).text("bucket list length (total of ");
            out.decimal(table.buckets.len());
            out.text(" buckets)\n Length  Number     % of total  Coverage\n");
        }
        for (length, (count, share, covered)) in rows.into_iter().enumerate() {
            out.format(format_args!("{length:7}  {count:<10} ({share:5.1}%)     {covered:5.1}%\n"));
        }
    }
}

pub fn llvm_histograms(file: &File, tree: &mut Tree) {
    for table in tables(file) {
        let rows = table.histogram();
        let [title, list, item] = match table.gnu {
            _ if rows.is_empty() => continue,
            Some(_) => ["GnuHashHistogram", "Buckets", "Bucket"],
            None => ["HashHistogram", "Chains", "Chain"],
        };
        tree.record(title, |tree| {
            tree.number("TotalBuckets", table.buckets.len() as u64);
            tree.list(list, |tree| {
                for (length, (count, share, covered)) in (0u64..).zip(rows) {
                    tree.record(item, |tree| {
                        tree.number("Length", length);
                        tree.number("Count", count as u64);
                        tree.percentage("Percentage", share as f32);
                        tree.percentage("Coverage", covered as f32);
                    });
                }
            });
        });
    }
}

/// `--hash-symbols`.
pub fn symbols(file: &File, out: &mut Vec<u8>) {
    let symbols = file.dynamic_symbols();
    for table in tables(file) {
        out.text("\n Symbol table of ").text(table.gnu.map_or(".hash", |_| ".gnu.hash"));
        out.text(
            " for image:\n  Num Buc:    Value          Size   Type   Bind Vis      Ndx Name\n",
        );
        for (index, bucket) in table.entries() {
            let Some(symbol) = symbols.table.get(index) else { continue };
            let mut row = Row::new(out);
            row.at(0).decimal_right(index, 5);
            row.at(6).decimal_right(bucket, 3).push(b':');
            symbols::gnu_attributes(&symbol, symbol.visibility.0, 11, &mut row);
            symbols::write_section(row.at(57), &symbol);
            file.write_name(row.at(61), &symbols, &symbol);
            out.push(b'\n');
        }
    }
}

fn decimal_list(tree: &mut Tree, label: &str, words: Words) {
    tree.inline_list(label, words, |tree, word| _ = tree.out.decimal(word.get(LE)));
}

/// `--hash-table`, which has only LLVM's style.
pub fn sysv_table(file: &File, tree: &mut Tree) {
    tree.record("HashTable", |tree| {
        let Some(table) = Table::sysv(file) else { return };
        tree.number("Num Buckets", table.buckets.len() as u64);
        tree.number("Num Chains", table.links.len() as u64);
        decimal_list(tree, "Buckets", table.buckets);
        decimal_list(tree, "Chains", table.links);
    });
}

/// `--gnu-hash-table`, which has only LLVM's style.
pub fn gnu_table(file: &File, tree: &mut Tree) {
    tree.record("GnuHashTable", |tree| {
        let Some(Table { buckets, links, gnu: Some((header, bloom)) }) = Table::gnu(file) else {
            return;
        };
        tree.number("Num Buckets", buckets.len() as u64);
        tree.number("First Hashed Symbol Index", header.symbol_base.get(LE));
        tree.number("Num Mask Words", bloom.len() as u64);
        tree.number("Shift Count", header.bloom_shift.get(LE));
        tree.inline_list("Bloom Filter", bloom.iter().map(|word| word.get(LE)), Tree::hex_value);
        decimal_list(tree, "Buckets", buckets);
        tree.inline_list("Values", links.iter().map(|word| word.get(LE).into()), Tree::hex_value);
    });
}
