//! The output of `plan` and `explain`, which has one section for each job and a few general
//! sections.

use nodeward_jobs::Section;
use serde::{Serialize, Serializer};

/// The sections of a command's output. As JSON or YAML, they form one object with the fields of
/// every section.
pub struct Report(pub Vec<Section>);

impl Report {
    /// Adds a section for a list, unless the list is empty.
    pub fn add_list<T: Serialize + 'static>(
        &mut self,
        field: &'static str,
        items: Vec<T>,
        text: fn(&T) -> Vec<String>,
    ) {
        if !items.is_empty() {
            self.0.push(Section::new(field, items.iter().flat_map(text).collect(), items));
        }
    }

    pub fn text(&self) -> Vec<String> {
        self.0.iter().flat_map(|section| section.text.clone()).collect()
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = self.0.iter().flat_map(|section| &section.fields);
        serializer.collect_map(fields.map(|(name, value)| (name, value)))
    }
}
