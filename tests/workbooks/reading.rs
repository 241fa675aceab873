use crate::{build, read};

#[test]
fn finds_the_table_between_a_title_and_a_footer() {
    let book = build::sheets(&[("S", "\nSales\n\n,,id,name\n,,1,Ada\n,, , \n\n,,2\n\nTotal,,3\nsee notes")]);
    let run = read(&book, "source: {skipFooter: 2}");
    assert_eq!(run.text(), "id,name\n1,Ada\n2,\n");
    assert_eq!(run.report["ignored"], 8);
    assert_eq!(read(&book, "source: {skipFooter: 99}").text(), "id,name\n");
}

#[test]
fn a_value_beside_the_table_is_a_record_error() {
    let book = build::sheets(&[("S", "id,name\n1,Ada\n2,Bo,,check this\n3,Cy")]);
    read(&book, "").assert_refused(&["row 3", "cell D3", "range"]);
    assert_eq!(read(&book, "errorHandling: {mode: skip}").text(), "id,name\n1,Ada\n3,Cy\n");
    assert_eq!(read(&book, "source: {range: 'A:B'}").text(), "id,name\n1,Ada\n2,Bo\n3,Cy\n");
}

#[test]
fn a_range_picks_one_of_several_tables() {
    let book = build::sheets(&[("S", "a,b\n1,2\n\nx,c,d,y\nx,3,4,y\nx,,,y\nx,5,6,y\nx,7,8,y")]);
    let run = read(&book, "source: {range: 'B4:C7'}");
    assert_eq!(run.text(), "c,d\n3,4\n5,6\n");
    assert_eq!(run.report["ignored"], 1);
}

#[test]
fn every_sheet_is_one_table() {
    let book =
        build::sheets(&[("Jan", "id,sum\n1,10"), ("Empty", ""), ("Feb", "Title\n\nSum,id,note\n20,2,late")]);
    assert_eq!(read(&book, "source: {sheetName: '*'}").text(), "id,sum,note\n1,10,\n2,20,late\n");
    let job = "source: {sheetName: '*'}\nmappings: [{source: _sheet, target: s}, {source: _line, target: n}]";
    assert_eq!(read(&book, job).text(), "s,n\nJan,2\nFeb,4\n");
    read(&book, "source: {sheetName: Empty}").assert_refused(&["is empty", "Feb"]);
}

#[test]
fn reads_the_xml_of_other_programs() {
    let sheet = r#"<x:worksheet><x:dimension ref="A1"/><x:sheetData>
        <x:row><x:c t="s"><x:v>1</x:v></x:c><x:c t='inlineStr'><x:is><x:t>b</x:t></x:is></x:c></x:row>
        <x:row r="7">
          <x:c r="B7" t="str"><x:f>A1&amp;"x"</x:f><x:v>a &amp; b_x000A_</x:v></x:c>
          <x:c r="A7" t="d"><x:v>2024-03-01T13:30:00.000</x:v></x:c>
        </x:row>
        <x:row><x:c t="inlineStr"><x:is><x:t><![CDATA[</x:row>]]></x:t></x:is></x:c><x:c><x:v> 1E+2 </x:v></x:c></x:row>
        <x:row><x:c t="str"><x:f>""</x:f><x:v/></x:c><x:c t="s"><x:v>0</x:v></x:c></x:row>
        </x:sheetData><x:controls><x:from><xdr:row>3</xdr:row></x:from></x:controls></x:worksheet>"#;
    let strings = "<si/><si><r><rPr><b/></rPr><t>東</t></r><r><t>京</t></r><rPh><t>トウ</t></rPh></si>";
    let expected = "東京,b\n2024-03-01T13:30:00,\"a & b\n\"\n</x:row>,100\n";
    assert_eq!(read(&build::by_hand(sheet, strings), "").text(), expected);
}

#[test]
fn a_formula_without_a_result_is_not_taken_for_empty() {
    let rows = r#"<row><c t="s"><v>0</v></c></row><row><c><f>1+1</f><v/></c></row>"#;
    read(&build::rows(rows), "").assert_refused(&["cell A2", "formula"]);
}

#[test]
fn reads_the_active_sheet_and_the_formats_of_xlsb() {
    assert_eq!(read(&build::binary(), "").text(), "zip,day\n00501,2024-03-01\n");
}

#[test]
fn spells_out_the_repeated_cells_of_ods() {
    let rows = r#"<table:table-row><table:table-cell table:number-columns-repeated="2"><text:p>a</text:p>
        </table:table-cell><table:table-cell table:number-columns-repeated="16000"/></table:table-row>
        <table:table-row table:number-rows-repeated="2"><table:covered-table-cell/>
        <table:table-cell><text:p>x<text:tab/><text:span>y</text:span></text:p></table:table-cell></table:table-row>
        <table:table-row table:number-rows-repeated="1000000"><table:table-cell/></table:table-row>"#;
    assert_eq!(read(&build::open_document(rows), "").text(), "a,a_2\n,x\ty\n,x\ty\n");
}

#[test]
fn far_cells_cost_nothing() {
    let rows =
        r#"<row><c r="XFD1" t="s"><v>0</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c></row>"#;
    let run = read(&build::rows(rows), "");
    assert_eq!(run.text(), "a\n1\n");
    assert_eq!(run.report["ignored"], 1_048_574);
}

#[test]
fn a_wide_sheet_is_read_in_several_batches() {
    let header: Vec<_> = (0..2000).map(|column| format!("c{column}")).collect();
    let book = build::sheets(&[("S", &(header.join(",") + &"\n\n7".repeat(1200)))]);
    let run = read(&book, "mappings: [{source: c0, target: a}]");
    assert_eq!(run.text(), format!("a\n{}", "7\n".repeat(1200)));
    assert_eq!(run.report["ignored"], 1200);
}
