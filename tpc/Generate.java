import io.trino.tpcds.Results;
import io.trino.tpcds.Session;
import io.trino.tpcds.Table;
import io.trino.tpcds.column.Column;
import io.trino.tpcds.column.ColumnType;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;

/** Writes each TPC-DS table as text, under a header of "name type" pairs. Arguments: scale, folder. */
public class Generate {
    public static void main(String[] args) throws IOException {
        Session session = Session.getDefaultSession().withScale(Double.parseDouble(args[0]));
        for (Table table : Table.getBaseTables()) {
            if (table == Table.DBGEN_VERSION) {
                continue;
            }
            try (Writer out = Files.newBufferedWriter(Path.of(args[1], table.getName() + ".txt"))) {
                out.write(Arrays.stream(table.getColumns()).map(Generate::describe).collect(Collectors.joining("|")) + "\n");
                for (List<List<String>> rows : Results.constructResults(table, session.withTable(table))) {
                    out.write(rows.get(0).stream().map(value -> value == null ? "" : value).collect(Collectors.joining("|")) + "\n");
                }
            }
        }
    }

    private static String describe(Column column) {
        ColumnType type = column.getType();
        return column.getName() + " " + type.getBase() + " " + type.getPrecision().orElse(0) + " " + type.getScale().orElse(0);
    }
}
